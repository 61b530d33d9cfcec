/// What ONNX has changed since libonnx 1.22, the newest that is packaged as a library.
#pragma once

#include <onnx/defs/schema.h>

#include <optional>
#include <string>

#include "reader/schemas.hpp"

namespace tenon::onnx_format {

/// The newest opset of the default domain that is read.
inline constexpr int kNewestOpset = 28;

/// The definition of an operator that libonnx lacks, if the opset has it.
std::optional<onnx::OpSchema> newer_operator(const std::string& op_type, int opset);

/// Adds the attributes and dtypes that an operator has gained up to an opset.
void bring_up_to_date(Schema& schema, int opset);

}  // namespace tenon::onnx_format
