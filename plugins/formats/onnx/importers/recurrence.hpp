#pragma once

#include <string_view>

#include "importer.hpp"

namespace tenon::onnx_format {

/// Emits the outputs of an "rnn", "gru" or "lstm" with the node's attributes, on other inputs.
void import_recurrent(const ImportNode& node, std::string_view kind, Values inputs);

}  // namespace tenon::onnx_format
