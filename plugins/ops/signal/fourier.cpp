#include "fourier.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

namespace tenon::spectral {
namespace {

constexpr int64_t kMostDirectLength = 63;

bool is_summed_directly(int64_t length) {
  return length <= kMostDirectLength && !std::has_single_bit(static_cast<uint64_t>(length));
}

int64_t working_size(int64_t length) {
  if (is_summed_directly(length)) {
    return 2 * length;
  }
  const auto count = static_cast<uint64_t>(length);
  return static_cast<int64_t>(std::has_single_bit(count) ? count : std::bit_ceil((2 * count) - 1));
}

/// exp(-2 pi i step / steps).
Complex root_of_unity(int64_t step, int64_t steps) {
  return std::polar(1.0,
                    -2 * std::numbers::pi * static_cast<double>(step) / static_cast<double>(steps));
}

/// Without the standard operator's slow care for infinities.
Complex times(Complex left, Complex right) {
  return {(left.real() * right.real()) - (left.imag() * right.imag()),
          (left.real() * right.imag()) + (left.imag() * right.real())};
}

}  // namespace

FourierPlan::FourierPlan(int64_t length, sdk::Threads threads)
    : length_(length), size_(working_size(length)) {
  const int64_t steps = is_summed_directly(length_) ? length_ : size_;
  roots_.reserve(size_ / 2);
  for (int64_t step = 0; step < size_ / 2; ++step) {
    heed_cancellation(step, threads);
    roots_.push_back(root_of_unity(step, steps));
  }
  if (steps == length_) {
    return;
  }

  filter_.reserve(size_);
  for (int64_t index = 0; index < size_; ++index) {
    heed_cancellation(index, threads);
    filter_.emplace_back();
  }

  // The square is kept modulo its period, so that the angle loses no precision.
  chirp_.reserve(length_);
  for (int64_t index = 0, square = 0; index < length_; ++index) {
    heed_cancellation(index, threads);
    chirp_.push_back(root_of_unity(square, 2 * length_));
    filter_[index] = std::conj(chirp_[index]) / static_cast<double>(size_);
    filter_[(size_ - index) % size_] = filter_[index];
    square = (square + (2 * index) + 1) % (2 * length_);
  }
  transform_whole(filter_, threads);
}

void FourierPlan::transform(std::span<Complex> buffer, sdk::Threads threads) const {
  if (is_summed_directly(length_)) {
    transform_directly(buffer);
    return;
  }
  if (chirp_.empty()) {
    transform_whole(buffer, threads);
    return;
  }

  for (int64_t index = 0; index < size_; ++index) {
    heed_cancellation(index, threads);
    buffer[index] = index < length_ ? times(buffer[index], chirp_[index]) : 0;
  }
  transform_whole(buffer, threads);

  // The transform of a conjugate is the conjugate of the inverse transform.
  for (int64_t index = 0; index < size_; ++index) {
    heed_cancellation(index, threads);
    buffer[index] = std::conj(times(buffer[index], filter_[index]));
  }
  transform_whole(buffer, threads);
  for (int64_t index = 0; index < length_; ++index) {
    heed_cancellation(index, threads);
    buffer[index] = times(std::conj(buffer[index]), chirp_[index]);
  }
}

/// Opposite samples have conjugate roots, and so have opposite frequencies. So the samples' sums
/// meet only cosines and their differences only sines, and each result gives its opposite too.
void FourierPlan::transform_directly(std::span<Complex> buffer) const {
  const int64_t pairs = (length_ - 1) / 2;
  const std::span<Complex> folded = buffer.subspan(length_);
  for (int64_t index = 1; index <= pairs; ++index) {
    folded[index] = buffer[index] + buffer[length_ - index];
    folded[length_ - index] = buffer[index] - buffer[length_ - index];
  }

  const Complex first = buffer[0];
  const Complex middle = length_ % 2 == 0 ? buffer[length_ / 2] : 0;
  for (int64_t frequency = 0; frequency <= length_ / 2; ++frequency) {
    Complex even = first + (frequency % 2 == 0 ? middle : -middle);
    Complex odd = 0;
    for (int64_t index = 1, step = frequency; index <= pairs; ++index) {
      even += folded[index] * roots_[step].real();
      odd += folded[length_ - index] * roots_[step].imag();
      step += step + frequency < length_ ? frequency : frequency - length_;
    }

    const Complex turned(-odd.imag(), odd.real());
    buffer[length_ - frequency] = even - turned;
    buffer[frequency] = even + turned;
  }
}

void FourierPlan::transform_whole(std::span<Complex> buffer, sdk::Threads threads) const {
  for (int64_t index = 1, reversed = 0; index < size_; ++index) {
    heed_cancellation(index, threads);
    int64_t bit = size_ / 2;
    for (; (reversed & bit) != 0; bit /= 2) {
      reversed ^= bit;
    }
    reversed ^= bit;
    if (index < reversed) {
      std::swap(buffer[index], buffer[reversed]);
    }
  }

  for (int64_t half = 1; half < size_; half *= 2) {
    const int64_t root_step = size_ / (2 * half);
    const int64_t stretch = std::min(half, sdk::kParallelGrain);
    for (int64_t start = 0; start < size_; start += 2 * half) {
      for (int64_t first = 0; first < half; first += stretch) {
        heed_cancellation((start / 2) + first + stretch - 1, threads);
        for (int64_t index = first; index < first + stretch; ++index) {
          const Complex odd = times(buffer[start + half + index], roots_[index * root_step]);
          buffer[start + half + index] = buffer[start + index] - odd;
          buffer[start + index] += odd;
        }
      }
    }
  }
}

}  // namespace tenon::spectral
