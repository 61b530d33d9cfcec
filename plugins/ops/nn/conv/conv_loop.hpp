#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <tenon/plugin.hpp>
#include <utility>
#include <vector>

#include "conv.hpp"

/// The definition of a convolution as a loop. It serves float64, and whatever the faster kernels
/// decline.
namespace tenon::nn {

enum class ConvTensor { x, weight, y };

/// Three elements of dense tensors: the product of those of `x` and `weight` adds to that of `y`.
struct ConvTerm {
  int64_t x;
  int64_t weight;
  int64_t y;
};

/// Visits the terms that join one channel of one image to one filter.
template <typename Visit>
void for_each_plane_product(const Convolution& conv, int64_t image, int64_t channel, int64_t filter,
                            const Visit& visit) {
  const Window& window = conv.window;
  const WindowAxis width = window.width();
  const auto place = [&](int64_t pixels, int64_t planes, int64_t plane, int64_t pixel) {
    return conv.channels_last ? (((image * pixels) + pixel) * planes) + plane
                              : (((image * planes) + plane) * pixels) + pixel;
  };
  const int64_t group_channels = conv.channels / conv.groups;
  const int64_t taps = ((filter * group_channels) + (channel % group_channels)) * window.tap_count;

  for (int64_t row = 0; row < window.output_rows; ++row) {
    window.for_each_row(row, [&](int64_t input_row, int64_t first_tap) {
      for (int64_t column = 0; column < width.output; ++column) {
        const Taps columns = width.taps(column);
        for (int64_t tap = columns.first; tap < columns.last; ++tap) {
          const int64_t pixel = (input_row * width.input) + columns.position(tap);
          visit(ConvTerm{.x = place(window.input_pixels, conv.channels, channel, pixel),
                         .weight = taps + first_tap + tap,
                         .y = place(window.output_pixels, conv.filters, filter,
                                    (row * width.output) + column)});
        }
      }
    });
  }
}

/// Visits every term. Those that share an element of `written` come from one thread, in one order.
template <typename Visit>
void for_each_product(const Convolution& conv, ConvTensor written, sdk::Threads threads,
                      const Visit& visit) {
  const Window& window = conv.window;
  if (conv.batch == 0 || conv.channels == 0 || conv.filters == 0 || window.input_pixels == 0 ||
      window.output_pixels == 0) {
    return;
  }

  const int64_t channels = conv.channels / conv.groups;
  const int64_t filters = conv.filters / conv.groups;
  const int64_t planes = conv.batch * conv.groups * channels * filters;

  // A plane's number has four digits, of which the last is the one that `written` lacks.
  const int64_t summed = written == ConvTensor::y   ? channels
                         : written == ConvTensor::x ? filters
                                                    : conv.batch;
  const auto visit_planes = [&](int64_t begin, int64_t end) {
    // One item may have more terms than a cancelled call should wait for.
    constexpr int64_t kTermsPerCheck = 1 << 16;
    int64_t terms = 0;
    const auto visit_and_check = [&](ConvTerm term) {
      visit(term);
      if (++terms % kTermsPerCheck == 0) {
        threads.check_cancelled();
      }
    };

    for (int64_t plane = begin * summed; plane < end * summed; ++plane) {
      int64_t rest = plane / summed;
      const auto digit = [&](ConvTensor lacking, int64_t base) {
        return lacking == written ? plane % summed : std::exchange(rest, rest / base) % base;
      };
      const int64_t channel = digit(ConvTensor::y, channels);
      const int64_t filter = digit(ConvTensor::x, filters);
      const int64_t image = digit(ConvTensor::weight, conv.batch);
      for_each_plane_product(conv, image, (rest * channels) + channel, (rest * filters) + filter,
                             visit_and_check);
    }
  };
  threads.parallel_for(planes / summed, sdk::grain_for(summed * window.output_pixels),
                       visit_planes);
}

/// Sums the products of two tensors into the third, which is `x` or `y`. A sum that overflows on
/// the way is added again in a wider range.
template <ConvTensor kWritten, typename T>
void sum_products(const Convolution& conv, const T* pixels, const T* weight, std::span<T> sums,
                  sdk::Threads threads) {
  const auto add_into = [&]<typename Sum>(Sum* totals) {
    for_each_product(conv, kWritten, threads, [=](ConvTerm term) {
      const bool is_forward = kWritten == ConvTensor::y;
      totals[is_forward ? term.y : term.x] +=
          Sum{pixels[is_forward ? term.x : term.y]} * weight[term.weight];
    });
  };
  std::ranges::fill(sums, T{0});
  add_into(sums.data());
  if (std::ranges::all_of(sums, [](T sum) { return std::isfinite(sum); })) {
    return;
  }

  std::vector<long double> wide(sums.size());
  add_into(wide.data());
  for (size_t index = 0; index < sums.size(); ++index) {
    sums[index] = std::isfinite(sums[index]) ? sums[index] : static_cast<T>(wide[index]);
  }
}

}  // namespace tenon::nn
