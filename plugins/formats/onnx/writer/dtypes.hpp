/// The dtypes in which ONNX's operators can be written. Tenon's own take more of them.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <tenon/format.hpp>

namespace tenon::onnx_format {

/// The first of the inputs whose dtype an operator computes in.
size_t first_operand(std::string_view type);

/// The dtype of an operator's first result, if that is the same for all operands.
std::optional<sdk::DType> fixed_result_dtype(std::string_view type);

/// A dtype that both ONNX and ONNX Runtime take for an operator, and that gives the same results as
/// `dtype` once they are cast back. It is `dtype` itself if they take that, or if no other will do.
sdk::DType carrier_dtype(std::string_view type, sdk::DType dtype);

}  // namespace tenon::onnx_format
