#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <tenon/sdk/threads.hpp>
#include <vector>

namespace tenon::spectral {

using Complex = std::complex<double>;

/// Asks once in a while, as an index counts up.
inline void heed_cancellation(int64_t index, sdk::Threads threads) {
  if (index % sdk::kParallelGrain == sdk::kParallelGrain - 1) {
    threads.check_cancelled();
  }
}

/// The discrete Fourier transform of one length, in n log n steps. A length that is no power of two
/// becomes a convolution of such a length, by Bluestein's method, unless it is so short that its
/// sums are quicker as they are. `threads` only tell whether the call was cancelled.
class FourierPlan {
 public:
  FourierPlan(int64_t length, sdk::Threads threads);

  /// How many numbers `transform` works in.
  [[nodiscard]] int64_t buffer_size() const { return size_; }

  /// Transforms the first `length` numbers of a buffer in place.
  void transform(std::span<Complex> buffer, sdk::Threads threads) const;

 private:
  void transform_directly(std::span<Complex> buffer) const;
  void transform_whole(std::span<Complex> buffer, sdk::Threads threads) const;

  int64_t length_;
  int64_t size_;
  std::vector<Complex> roots_;

  /// Empty but for Bluestein's method.
  std::vector<Complex> chirp_;
  std::vector<Complex> filter_;
};

}  // namespace tenon::spectral
