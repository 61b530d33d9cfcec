#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

#include "resize/resize_taps.hpp"

namespace tenon::onnx_format {

enum ResizeInput : int { kResized, kResizeRegion, kResizeScales, kResizeSizes };

/// The axes that a call of onnx.resize lists, or else all.
sdk::Extents resized_axes(const sdk::Attributes& attributes, int64_t rank);

/// What a call's inputs say. An absent list is empty.
struct ResizeLists {
  std::vector<double> region;
  std::vector<double> scales;
  sdk::Shape sizes;
};

/// The elements of a list of any float dtype.
std::vector<double> reals_of(const sdk::TensorView& list);

/// An axis that a call changes.
struct ResizedAxis {
  int64_t axis;
  AxisResizing resizing;
};

/// The axes that a call changes, in the order in which it lists them.
std::vector<ResizedAxis> changed_axes(const sdk::Attributes& attributes, sdk::Ints x,
                                      sdk::Ints resized, const ResizeLists& lists);

}  // namespace tenon::onnx_format
