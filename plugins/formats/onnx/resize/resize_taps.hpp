/// Which pixels of an axis make each pixel of a resized one.
#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::onnx_format {

/// How one axis is resized.
struct AxisResizing {
  int64_t size;
  int64_t new_size;
  double scale;

  /// The part that is cropped, as shares of the axis.
  double start = 0;
  double end = 1;
};

struct ResizeTaps {
  /// `count` rows, with one entry for each new pixel.
  int64_t count = 1;
  std::vector<int64_t> indices;
  std::vector<double> weights;

  /// For each new pixel, whether it lies outside the cropped axis.
  std::vector<uint8_t> is_outside;
};

/// `attributes` are those of onnx.resize.
ResizeTaps resize_taps(const sdk::Attributes& attributes, const AxisResizing& axis);

}  // namespace tenon::onnx_format
