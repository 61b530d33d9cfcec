#pragma once

#include <algorithm>
#include <cstdint>
#include <ranges>

#include "conv.hpp"

/// Padding is zeros, and zero times an infinity or NaN is NaN. A kernel that skips the padding adds
/// those terms afterwards.
namespace tenon::nn {

/// Writes what each tap of each filter makes of the padding, for a dense weight.
template <typename T>
void find_padding_terms(const T* weight, int64_t filters, int64_t channels, int64_t taps,
                        T* terms) {
  std::fill_n(terms, filters * taps, T{0});
  for (int64_t filter = 0; filter < filters; ++filter, terms += taps) {
    for (int64_t channel = 0; channel < channels; ++channel, weight += taps) {
      for (int64_t tap = 0; tap < taps; ++tap) {
        terms[tap] += 0 * weight[tap];
      }
    }
  }
}

/// Whether a tap of an output pixel's window lies in the padding.
inline bool is_padding(const Window& window, int64_t pixel, int64_t tap) {
  for (const WindowAxis& axis : std::views::reverse(window.axes)) {
    const Taps inside = axis.taps(pixel % axis.output);
    if (tap % axis.size < inside.first || tap % axis.size >= inside.last) {
      return true;
    }
    pixel /= axis.output;
    tap /= axis.size;
  }
  return false;
}

/// Adds those terms to a dense output. As a rule all are 0, and nothing is to do.
template <typename T>
void add_padding_terms(const Convolution& conv, const T* terms, bool channels_last, T* y) {
  const int64_t taps = conv.window.tap_count;
  const int64_t pixels = conv.window.output_pixels;
  const int64_t pixel_stride = channels_last ? conv.filters : 1;
  const int64_t filter_stride = channels_last ? 1 : pixels;

  for (int64_t term = 0; term < conv.filters * taps; ++term) {
    for (int64_t pixel = 0; terms[term] != 0 && pixel < pixels; ++pixel) {
      const int64_t images = is_padding(conv.window, pixel, term % taps) ? conv.batch : 0;
      const int64_t place = (pixel * pixel_stride) + (term / taps * filter_stride);
      for (int64_t image = 0; image < images; ++image) {
        y[(image * pixels * conv.filters) + place] += terms[term];
      }
    }
  }
}

}  // namespace tenon::nn
