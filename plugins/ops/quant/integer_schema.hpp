#pragma once

#include "operands.hpp"

/// What `quantized_matmul` and `quantized_conv` share: their inputs, and what becomes of their
/// sums.
namespace tenon::quant {

enum ProductInput { kX, kWeight, kXZero, kWeightZero, kOffset, kScale, kBias, kYZero };

inline constexpr int kProductInputCount = kYZero + 1;

/// Declares the inputs and the output.
OperatorBuilder& add_product_slots(OperatorBuilder& op);

void product_dtype(DTypeContext& ctx);

/// An operand less its zero point, which may be absent.
Value centred(Value operand, Value zero_point, DType dtype);

/// The output for int32 sums. The inputs from `kOffset` on broadcast against them.
Value finish_sums(Value sums, const Values& inputs);

/// The inputs of a call, with absent ones up to the last that it could have.
Values product_inputs(const Node& call);

}  // namespace tenon::quant
