/// The normalisations that several formats have, for float32 and float64.
#pragma once

#include <cmath>
#include <cstdint>
#include <numerics/precision.hpp>
#include <numerics/scaling.hpp>
#include <span>
#include <tenon/plugin.hpp>

namespace tenon::numerics {

/// The outputs of `standardize`.
struct Standardized {
  sdk::Value values;
  sdk::Value mean;
  sdk::Value variance;
  sdk::Value inverse_deviation;
};

inline Standardized standardize(sdk::Value x, sdk::Value axes, double epsilon,
                                bool centered = true) {
  const sdk::Values outputs =
      x.owner().add({.op = "standardize",
                     .inputs = {x, axes},
                     .arguments = {{"epsilon", epsilon}, {"centered", centered}},
                     .output_count = 4});
  return {outputs[0], outputs[1], outputs[2], outputs[3]};
}

/// Windows along one axis: `count` of them, `stride` apart, with the first starting at `origin`.
struct Windows {
  int64_t axis;
  sdk::Value count;   ///< An int64 of rank 0.
  sdk::Value origin;  ///< The same. It is negative where there is padding.
  int64_t size;
  int64_t stride = 1;
  int64_t dilation = 1;
};

/// `x` with the axis replaced by two, of taps and of windows. A tap outside `x` is 0.
inline sdk::Value unfolded(sdk::Value x, int64_t rank, const Windows& windows) {
  const sdk::Builder builder = x.owner();
  const auto index = [&](int64_t number) { return builder.scalar(number, sdk::DType::int64); };
  const auto counted_to = [&](sdk::Value end) {
    return builder.call("arange", {index(0), end, index(1)});
  };

  const sdk::Value starts = (counted_to(windows.count) * windows.stride) + windows.origin;
  const sdk::Value offsets = counted_to(index(windows.size)) * windows.dilation;
  const sdk::Value places = starts + builder.call("expand_dims", {offsets}, {{"axes", {1}}});

  // With one zero at each end, every place outside can be moved onto one of them.
  sdk::Extents widths;
  widths.resize(2 * rank, 0);
  widths[windows.axis] = 1;
  widths[rank + windows.axis] = 1;
  const sdk::Value length = builder.call("take", {builder.call("shape", {x}), index(windows.axis)});
  return builder.call("take",
                      {builder.call("pad", {x, builder.integers(widths)}),
                       builder.call("clip", {places + 1, index(0), length + 1})},
                      {{"axis", windows.axis}});
}

/// The norm of each window of an image, given its windows along every spatial axis. That is the
/// norm of the norms along one of them, and so on.
inline sdk::Value pooled_norms(sdk::Value x, std::span<const Windows> axes, double order) {
  for (const Windows& windows : axes) {
    x = x.owner().call("norm", {unfolded(x, 2 + std::ssize(axes), windows)},
                       {{"axes", {windows.axis}}, {"order", order}});
  }
  return x;
}

struct LocalResponse {
  int64_t size;
  double alpha;
  double beta;
  double bias;
};

/// x / (bias + alpha * the mean square of neighbouring channels)^beta, with the channels on axis 1.
inline sdk::Value local_response_norm(sdk::Value x, const LocalResponse& response) {
  const sdk::Builder builder = x.owner();
  const auto index = [&](int64_t number) { return builder.scalar(number, sdk::DType::int64); };
  const auto power = [&](sdk::Value base, double exponent) {
    return builder.call("power", {base, number_like(base, exponent)});
  };

  const sdk::Value shape = builder.call("shape", {x});
  const sdk::Value pixels =
      builder.call("prod", {builder.call("shape", {x}, {{"start", 2}})}, {{"keepdims", true}});
  const sdk::Value rows = builder.call(
      "reshape", {x, builder.call("concat", {builder.call("shape", {x}, {{"stop", 2}}), pixels})});

  const double weight = std::sqrt(std::abs(response.alpha) / static_cast<double>(response.size));
  const sdk::Value taps = unfolded(rows * weight, 3,
                                   {.axis = 1,
                                    .count = builder.call("take", {shape, index(1)}),
                                    .origin = index(-((response.size - 1) / 2)),
                                    .size = response.size});
  const auto norm_of = [&](sdk::Value terms) {
    return builder.call("reshape", {builder.call("norm", {terms}, {{"axes", {1}}}), shape});
  };

  if (response.alpha < 0 || response.bias < 0) {
    const sdk::Value energy = builder.call("square", {norm_of(taps)});
    const sdk::Value base = (response.alpha < 0 ? -energy : energy) + response.bias;
    return x / power(base, response.beta);
  }

  // With the root of the bias as one more tap, the norm is the root of the base.
  const sdk::Value root =
      norm_of(builder.call("pad", {taps, builder.integers(sdk::Extents{0, 0, 0, 0, 0, 1, 0, 0}),
                                   number_like(x, std::sqrt(response.bias))}));
  const double rest = (2 * response.beta) - 1;
  return rest == 0.5 ? x / root / builder.call("sqrt", {root}) : x / root / power(root, rest);
}

}  // namespace tenon::numerics
