#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {

using namespace sdk;

/// How blocks slide along one axis of an image.
struct SlidingAxis {
  SlidingAxis(const Attributes& call, int64_t axis, int64_t rank) {
    const auto entry = [&](const char* name, int64_t length, int64_t index, int64_t absent) {
      const Ints list = call.attr<Ints>(name);
      require(list.empty() || std::ssize(list) == length, "'", name, "' must have length ", length);
      return list.empty() ? absent : list[index];
    };
    stride = entry("strides", rank, axis, 1);
    dilation = entry("dilations", rank, axis, 1);
    before = entry("pads", 2 * rank, axis, 0);
    after = entry("pads", 2 * rank, rank + axis, 0);
  }

  [[nodiscard]] Dim padded(Dim size) const { return size + before + after; }

  [[nodiscard]] Dim block_count(Dim size, Dim block) const {
    return floor_divide(padded(size) - ((block - 1) * dilation) - 1, stride) + 1;
  }

  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
};

/// Declares the attributes that a SlidingAxis reads.
inline OperatorBuilder& add_sliding_attributes(OperatorBuilder& op) {
  return op.attr("strides", Ints())
      .range(1)
      .attr("dilations", Ints())
      .range(1)
      .attr("pads", Ints())
      .range(0);
}

}  // namespace tenon::onnx_format
