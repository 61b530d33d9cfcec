#include "sweep.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

namespace tenon::nn {
namespace {

using sdk::floor_quotient;

/// Cuts the outputs of one phase into spans. `taps_at(position)` counts the phase's taps from
/// `first_tap`, and both its bounds only rise or only fall.
template <typename TapsAt>
void add_spans(SweepAxis& axis, int64_t phase, int64_t first_tap, int64_t step,
               const TapsAt& taps_at) {
  const int64_t outputs = ((axis.output - 1 - phase) / axis.output_step) + 1;
  for (int64_t index = 0; index < outputs;) {
    const int64_t first = phase + (index * axis.output_step);
    const Taps taps = taps_at(first);
    const auto is_alike = [&](int64_t other) {
      const Taps others = taps_at(phase + (other * axis.output_step));
      return others.first == taps.first && others.last == taps.last;
    };
    const auto rest = std::views::iota(index, outputs);
    const auto count =
        static_cast<int64_t>(std::ranges::partition_point(rest, is_alike) - rest.begin());

    const bool reads = taps.count() > 0;
    axis.spans.push_back({.phase = phase,
                          .first = first,
                          .count = count,
                          .first_tap = reads ? first_tap + (taps.first * axis.tap_step) : 0,
                          .taps = reads ? taps.count() : 0,
                          .origin = reads ? taps.position(taps.first) : 0,
                          .step = reads && count > 1 ? step : 0});
    index += count;
  }
}

/// A pixel lies under tap `t` of window `w` if pixel + before = w * stride + t * dilation.
void add_transposed_spans(SweepAxis& axis, const WindowAxis& windows) {
  const int64_t shared = std::gcd(windows.stride, windows.dilation);
  const int64_t retreat = windows.dilation / shared;
  axis.output_step = windows.stride;
  axis.tap_step = windows.stride / shared;
  axis.position_step = -retreat;

  std::vector<int64_t> first_taps(std::min(windows.stride, axis.output), axis.size);
  for (int64_t tap = 0; tap < std::min(axis.tap_step, axis.size); ++tap) {
    const int64_t rest = ((tap * windows.dilation) - windows.before) % windows.stride;
    const int64_t phase = rest < 0 ? rest + windows.stride : rest;
    if (phase < std::ssize(first_taps)) {
      first_taps[phase] = tap;
    }
  }

  for (int64_t phase = 0; phase < std::ssize(first_taps); ++phase) {
    const int64_t first_tap = first_taps[phase];
    const int64_t taps = floor_quotient(axis.size - 1 - first_tap, axis.tap_step) + 1;
    add_spans(axis, phase, first_tap, 1, [&](int64_t pixel) {
      const int64_t window =
          taps == 0 ? 0
                    : (pixel + windows.before - (first_tap * windows.dilation)) / windows.stride;
      const auto taps_from = [&](int64_t least_window) {
        return std::clamp<int64_t>(floor_quotient(window - least_window, retreat) + 1, 0, taps);
      };
      return Taps{.first = taps_from(axis.input),
                  .last = taps_from(0),
                  .origin = window,
                  .dilation = -retreat};
    });
  }
}

}  // namespace

SweepAxis::SweepAxis(const WindowAxis& axis, Direction direction)
    : input(axis.input), output(axis.output), size(axis.size) {
  if (direction == Direction::transposed) {
    std::swap(input, output);
    add_transposed_spans(*this, axis);
  } else {
    position_step = axis.dilation;
    add_spans(*this, 0, 0, axis.stride, [&](int64_t window) { return axis.taps(window); });
  }
}

const Span& SweepAxis::span_at(int64_t position) const {
  const auto order = [](const Span& span) { return std::pair(span.phase, span.first); };
  return std::ranges::upper_bound(spans, std::pair(position % output_step, position), {},
                                  order)[-1];
}

Span SweepAxis::part_of(Span span, int64_t begin, int64_t end) const {
  const auto count_before = [&](int64_t position) {
    const int64_t distance = position - span.first;
    if (distance <= 0) {
      return int64_t{0};
    }
    return std::min(span.count, output_step == 1 ? distance : ((distance - 1) / output_step) + 1);
  };

  const int64_t skipped = count_before(begin);
  span.count = count_before(end) - skipped;
  if (span.count > 0) {
    span.first += skipped * output_step;
    span.origin += skipped * span.step;
  }
  return span;
}

Sweep::Sweep(const std::vector<WindowAxis>& windows, Direction direction) {
  axes.reserve(windows.size());
  for (const WindowAxis& axis : windows) {
    output_rows *= axes.empty() ? 1 : axes.back().output;
    axes.emplace_back(axis, direction);
  }
}

Sweep::Row Sweep::row(int64_t output_row) const {
  Row result{.kind = 0, .input_row = 0};
  int64_t input_rows = 1;
  for (const SweepAxis& axis : axes | std::views::reverse | std::views::drop(1)) {
    const int64_t position = output_row % axis.output;
    const Span& span = axis.span_at(position);
    result.kind = (result.kind * std::ssize(axis.spans)) + (&span - axis.spans.data());
    result.input_row += axis.origin_at(span, position) * input_rows;
    input_rows *= axis.input;
    output_row /= axis.output;
  }
  result.input_row += output_row * input_rows;
  return result;
}

}  // namespace tenon::nn
