/// Combines all the updates that a scatter sends to one place before it rounds, since a long sum in
/// the dtype itself would drift, and a partial result might overflow.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <tenon/plugin.hpp>
#include <type_traits>
#include <utility>

namespace tenon::indexing {

/// The updates of a scatter, chained by the place that they go to.
class Arrivals {
 public:
  /// The most neighbouring elements that `combine` takes at once.
  static constexpr int64_t kStripWidth = 256;

  /// How many integers of workspace the chains take.
  [[nodiscard]] static sdk::Dim workspace_count(int64_t updates, int64_t places) {
    return sdk::Dim(updates) + places;
  }

  /// Each place has `width` elements, and `offsets` tells where each update's place starts.
  Arrivals(std::span<const int64_t> offsets, int64_t width, int64_t* workspace)
      : offsets_(offsets), width_(width), next_(workspace), first_(workspace + offsets.size()) {
    for (const int64_t offset : offsets) {
      first_[offset / width] = kNone;
    }
    for (int64_t update = std::ssize(offsets) - 1; update >= 0; --update) {
      next_[update] = std::exchange(first_[offsets[update] / width], update);
    }
  }

  /// Folds `count` elements of each update, in their order, into those of its place.
  template <typename T, typename Operation>
  void combine(T* target, const T* updates, int64_t count, Operation operation) const {
    using Real = std::conditional_t<std::is_same_v<T, double>, long double, double>;
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, Real>;
    const auto widen = [](T element) {
      return static_cast<Total>(static_cast<sdk::Widened<T>>(element));
    };

    std::array<Total, kStripWidth> totals;
    for (int64_t head = 0; head < std::ssize(offsets_); ++head) {
      if (first_[offsets_[head] / width_] != head) {
        continue;
      }

      T* place = target + offsets_[head];
      std::transform(place, place + count, totals.begin(), widen);
      for (int64_t update = head; update != kNone; update = next_[update]) {
        for (int64_t column = 0; column < count; ++column) {
          totals[column] = operation(totals[column], widen(updates[(update * width_) + column]));
        }
      }
      std::transform(totals.begin(), totals.begin() + count, place, sdk::to_element<T, Total>);
    }
  }

 private:
  static constexpr int64_t kNone = -1;

  std::span<const int64_t> offsets_;
  int64_t width_;
  int64_t* next_;
  int64_t* first_;
};

}  // namespace tenon::indexing
