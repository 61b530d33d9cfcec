#pragma once

#include "importer.hpp"

namespace tenon::onnx_format {

/// Emits the outputs of ONNX Runtime's Attention, from each token's query, key and value side by
/// side. The node has that operator's attributes. All but `projections` may be absent.
void emit_self_attention(const ImportNode& node, Value projections, Value mask, Value past,
                         Value score_bias);

}  // namespace tenon::onnx_format
