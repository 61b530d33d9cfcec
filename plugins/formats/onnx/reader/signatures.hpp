#pragma once

#include <onnx/defs/schema.h>

#include <string>

#include "importer.hpp"

namespace tenon::onnx_format {

/// What a signature says, as one of libonnx's schemas.
onnx::OpSchema schema_of(const std::string& op_type, const Signature& signature);

}  // namespace tenon::onnx_format
