#pragma once

#include <string_view>
#include <tenon/format.hpp>

namespace tenon::onnx_format {

/// Whether an operator has a rule or is a third party's, which is written under its own domain.
bool writes_operator(std::string_view op);

void write_binary_model(sdk::WriteGraphContext& ctx);

}  // namespace tenon::onnx_format
