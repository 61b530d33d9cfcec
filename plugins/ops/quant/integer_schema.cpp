#include "integer_schema.hpp"

namespace tenon::quant {

OperatorBuilder& add_product_slots(OperatorBuilder& op) {
  op.input("x", kBytes).input("weight", kBytes);
  op.input("x_zero", kBytes).optional();
  op.input("weight_zero", kBytes).optional();
  op.input("offset", DType::int32).optional();
  op.input("scale", kNarrowFloats).optional();
  op.input("bias", kNarrowFloats).optional();
  op.input("y_zero", kBytes).optional();
  return op.output("y");
}

void product_dtype(DTypeContext& ctx) {
  require(!ctx.has_input(kXZero) || ctx.input(kXZero) == ctx.input(kX),
          "'x_zero' must have the dtype of 'x'");
  require(!ctx.has_input(kWeightZero) || ctx.input(kWeightZero) == ctx.input(kWeight),
          "'weight_zero' must have the dtype of 'weight'");
  require(ctx.has_input(kScale) || (!ctx.has_input(kBias) && !ctx.has_input(kYZero)),
          "'bias' and 'y_zero' need a 'scale'");

  ctx.convert_input(kScale, DType::float32);
  ctx.convert_input(kBias, DType::float32);
  if (ctx.has_input(kYZero)) {
    ctx.set_outputs(ctx.input(kYZero));
  } else {
    ctx.set_outputs(ctx.has_input(kScale) ? DType::float32 : DType::int32);
  }
}

Value centred(Value operand, Value zero_point, DType dtype) {
  const Value wide = as_dtype(operand, dtype);
  return zero_point ? wide - as_dtype(zero_point, dtype) : wide;
}

Value finish_sums(Value sums, const Values& inputs) {
  const Builder builder = sums.owner();
  Value y = inputs[kOffset] ? sums + inputs[kOffset] : sums;
  if (inputs[kScale]) {
    y = as_dtype(y, DType::float32) * inputs[kScale];
  }
  if (inputs[kBias]) {
    y = y + inputs[kBias];
  }
  return inputs[kYZero]
             ? builder.call("quantize", {y, builder.scalar(1, DType::float32), inputs[kYZero]})
             : y;
}

Values product_inputs(const Node& call) {
  Values inputs = call.inputs();
  inputs.resize(kProductInputCount);
  return inputs;
}

}  // namespace tenon::quant
