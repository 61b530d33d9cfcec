#include "fourier.hpp"

#include <algorithm>
#include <bit>
#include <numbers>

namespace tenon::spectral {
namespace {

int64_t working_size(int64_t length) {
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

FourierPlan::FourierPlan(int64_t length)
    : length_(length), size_(working_size(length)), roots_(size_ / 2) {
  for (int64_t step = 0; step < size_ / 2; ++step) {
    roots_[step] = root_of_unity(step, size_);
  }
  if (size_ == length_) {
    return;
  }

  // The square is kept modulo its period, so that the angle loses no precision.
  chirp_.resize(length_);
  filter_.resize(size_);
  for (int64_t index = 0, square = 0; index < length_; ++index) {
    chirp_[index] = root_of_unity(square, 2 * length_);
    filter_[index] = std::conj(chirp_[index]) / static_cast<double>(size_);
    filter_[(size_ - index) % size_] = filter_[index];
    square = (square + (2 * index) + 1) % (2 * length_);
  }
  transform_whole(filter_);
}

void FourierPlan::transform(std::span<Complex> buffer) const {
  if (chirp_.empty()) {
    transform_whole(buffer);
    return;
  }

  for (int64_t index = 0; index < size_; ++index) {
    buffer[index] = index < length_ ? times(buffer[index], chirp_[index]) : 0;
  }
  transform_whole(buffer);

  // The transform of a conjugate is the conjugate of the inverse transform.
  for (int64_t index = 0; index < size_; ++index) {
    buffer[index] = std::conj(times(buffer[index], filter_[index]));
  }
  transform_whole(buffer);
  for (int64_t index = 0; index < length_; ++index) {
    buffer[index] = times(std::conj(buffer[index]), chirp_[index]);
  }
}

void FourierPlan::transform_whole(std::span<Complex> buffer) const {
  for (int64_t index = 1, reversed = 0; index < size_; ++index) {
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
    for (int64_t start = 0; start < size_; start += 2 * half) {
      for (int64_t index = 0; index < half; ++index) {
        const Complex odd = times(buffer[start + half + index], roots_[index * root_step]);
        buffer[start + half + index] = buffer[start + index] - odd;
        buffer[start + index] += odd;
      }
    }
  }
}

}  // namespace tenon::spectral
