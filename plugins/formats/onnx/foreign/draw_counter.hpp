#pragma once

#include <cstdint>

namespace tenon::onnx_format {

/// A number for the attribute `stream` of onnx.draw_counter that no other node has.
int64_t new_draw_stream();

}  // namespace tenon::onnx_format
