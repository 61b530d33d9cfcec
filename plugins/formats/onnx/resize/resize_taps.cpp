#include "resize/resize_taps.hpp"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

/// Where a new pixel lies among the old ones.
template <typename Real>
Real source_position(std::string_view coordinates, const AxisResizing& axis, int64_t pixel) {
  constexpr Real kHalf = 0.5;
  const auto index = static_cast<Real>(pixel);
  const auto size = static_cast<Real>(axis.size);
  const auto new_size = static_cast<Real>(axis.new_size);
  const auto scale = static_cast<Real>(axis.scale);

  const Real centred = ((index + kHalf) / scale) - kHalf;
  if (coordinates == "half_pixel_symmetric") {
    // With a scale that was given, the new length need not be whole.
    const Real shift = size / 2 * (1 - (new_size / (scale * size)));
    return static_cast<Real>(shift + ((index + 0.5) / scale) - 0.5);
  }
  if (coordinates == "pytorch_half_pixel") {
    return axis.new_size > 1 ? centred : 0;
  }
  if (coordinates == "asymmetric") {
    return index / scale;
  }
  if (coordinates == "tf_half_pixel_for_nn") {
    return (index + kHalf) / scale;
  }

  // These two span the pixels that are made, as in the frameworks that export them. ONNX's own
  // cases span the fractional length.
  if (coordinates == "align_corners") {
    return axis.new_size > 1 ? index * (size - 1) / (new_size - 1) : 0;
  }
  if (coordinates == "tf_crop_and_resize") {
    const auto start = static_cast<Real>(axis.start);
    const auto end = static_cast<Real>(axis.end);

    // The sum below might round the last pixel past an end that is the image's own.
    if (pixel > 0 && pixel == axis.new_size - 1) {
      return end * (size - 1);
    }
    return axis.new_size > 1
               ? (start * (size - 1)) + (index * (end - start) * (size - 1) / (new_size - 1))
               : (start + end) * (size - 1) / 2;
  }
  return centred;
}

/// Whether to find positions in single precision, as PyTorch and ONNX Runtime do. A scale such as
/// 0.8 arrives rounded to it, and only so do 4 / 0.8 and its like fall on the pixel that is meant.
bool is_placed_in_floats(std::string_view mode, std::string_view coordinates,
                         const AxisResizing& axis) {
  constexpr int64_t kLongestWithHalves = int64_t{1} << 23;
  const bool has_jumps = mode == "nearest" || coordinates == "tf_crop_and_resize";
  return has_jumps && std::max(axis.size, axis.new_size) <= kLongestWithHalves;
}

double nearest_pixel(std::string_view rounding, double position, double scale) {
  constexpr double kTieMargin = 1e-6;
  if (rounding == "round_prefer_floor") {
    return std::ceil(position - 0.5 - kTieMargin);
  }
  if (rounding == "round_prefer_ceil") {
    return std::floor(position + 0.5 + kTieMargin);
  }
  const bool rounds_up = rounding == "ceil" || (rounding == "by_scale" && scale < 1);
  return rounds_up ? std::ceil(position) : std::floor(position);
}

/// Keys' cubic convolution kernel, whose slope at distance 1 is `slope`.
double cubic_weight(double distance, double slope) {
  if (distance <= 1) {
    return ((((slope + 2) * distance) - (slope + 3)) * distance * distance) + 1;
  }
  return distance < 2 ? slope * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

}  // namespace

ResizeTaps resize_taps(const Attributes& attributes, const AxisResizing& axis) {
  const auto mode = attributes.attr<std::string_view>("mode");
  const auto coordinates = attributes.attr<std::string_view>("coordinates");
  const auto rounding = attributes.attr<std::string_view>("rounding");
  const auto slope = attributes.attr<double>("cubic_coefficient");
  const auto excludes_outside = attributes.attr<bool>("exclude_outside");
  const auto last = static_cast<double>(axis.size - 1);
  const bool in_floats = is_placed_in_floats(mode, coordinates, axis);

  // Against aliasing, the filter widens as much as the axis shrinks.
  const double squeeze = attributes.attr<bool>("antialias") ? std::min(axis.scale, 1.0) : 1;
  const double reach = std::ceil((mode == "cubic" ? 2 : 1) / squeeze);
  ResizeTaps taps;
  taps.count = mode == "nearest" ? 1 : 2 * static_cast<int64_t>(reach);
  taps.indices.resize(taps.count * axis.new_size);
  taps.weights.resize(taps.indices.size());

  for (int64_t pixel = 0; pixel < axis.new_size; ++pixel) {
    double position = in_floats ? source_position<float>(coordinates, axis, pixel)
                                : source_position<double>(coordinates, axis, pixel);
    const bool is_inside = position >= 0 && position <= last;
    const bool is_outside = coordinates == "tf_crop_and_resize" && !is_inside;
    taps.is_outside.push_back(is_outside ? 1 : 0);
    position = is_outside ? 0 : position;
    const double first = mode == "nearest" ? nearest_pixel(rounding, position, axis.scale)
                                           : std::floor(position) + 1 - reach;

    double total = 0;
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      const double source = first + static_cast<double>(tap);
      const double inside = std::clamp(source, 0.0, last);
      const double distance = std::abs(source - position) * squeeze;
      const double weight =
          mode == "cubic" ? cubic_weight(distance, slope) : std::max(0.0, 1 - distance);
      const int64_t place = (tap * axis.new_size) + pixel;
      taps.indices[place] = static_cast<int64_t>(inside);
      taps.weights[place] = excludes_outside && source != inside ? 0 : weight;
      total += taps.weights[place];
    }
    for (int64_t tap = 0; tap < taps.count; ++tap) {
      taps.weights[(tap * axis.new_size) + pixel] /= total;
    }
  }
  return taps;
}

}  // namespace tenon::onnx_format
