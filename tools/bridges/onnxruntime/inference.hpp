#pragma once

#include <span>
#include <vector>

#include "values.hpp"

namespace tenon::ort {

/// How many outputs every call has. To ONNX Runtime, any others are one variadic output.
size_t fixed_output_count(const Schema& schema);

/// The dtype of each of those outputs, if no call can give it another, or else unknown. Only such a
/// dtype can be told to ONNX Runtime without a rank.
std::vector<DType> constant_dtypes(const Runtime& runtime, const Operator& op);

/// Tells ONNX Runtime what an operator's hooks make of a node's outputs. It would drop the text of
/// an error, so a conflict is left for the kernel to report.
void infer_outputs(const Runtime& runtime, const Operator& op, std::span<const DType> constant,
                   const OrtShapeInferContext* node);

}  // namespace tenon::ort
