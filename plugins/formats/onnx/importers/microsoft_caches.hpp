#pragma once

#include "importer.hpp"

namespace tenon::onnx_format {

/// Emits a GroupQueryAttention whose cache is quantised. `call` is the onnx.group_query_attention
/// that it would be if the cache held floats.
void emit_with_quantized_cache(const ImportNode& node, NodeSpec call);

}  // namespace tenon::onnx_format
