#pragma once

#include "values.hpp"

namespace tenon::ort {

/// How many outputs every call has. To ONNX Runtime, any others are one variadic output.
size_t fixed_output_count(const Schema& schema);

/// Tells ONNX Runtime what an operator's hooks make of a node's outputs. It would drop the text of
/// an error, so a conflict is left for the kernel to report.
void infer_outputs(const Runtime& runtime, const Operator& op, const OrtShapeInferContext* node);

}  // namespace tenon::ort
