#include "operands.hpp"
#include "routines.hpp"

namespace tenon::quant {
namespace {

void scaled_shape(ShapeContext& ctx) {
  same_shape(ctx);
  unify_broadcast(ctx, 1, ctx.input(0), "'scale' must broadcast to the shape of 'x'");
  unify_broadcast(ctx, 2, ctx.input(0), "'zero_point' must broadcast to the shape of 'x'");
}

void quantize_dtype(DTypeContext& ctx) {
  ctx.convert_input(0, DType::float32);
  ctx.convert_input(1, DType::float32);
  ctx.set_outputs(ctx.input(2));
}

void quantize_decomposition(DecomposeContext& ctx) {
  const Value steps = ctx.call("round", {ctx.input(0) / ctx.input(1)});
  ctx.set_output(0, as_dtype(steps + as_dtype(ctx.input(2), DType::float32), ctx.input(2).dtype()));
}

void quantize_body(const TenonBlock* block) { supported_routines().back().quantize(block); }

void dequantize_dtype(DTypeContext& ctx) {
  require(ctx.input(2) == ctx.input(0), "'zero_point' is ", ctx.input(2), ", but 'x' is ",
          ctx.input(0));
  ctx.convert_input(1, DType::float32);
  ctx.set_outputs(DType::float32);
}

void dequantize_decomposition(DecomposeContext& ctx) {
  const Value steps =
      as_dtype(ctx.input(0), DType::float32) - as_dtype(ctx.input(2), DType::float32);
  ctx.set_output(0, steps * ctx.input(1));
}

void dequantize_body(const TenonBlock* block) { supported_routines().back().dequantize(block); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("quantize", scaled_shape, quantize_dtype)
      .doc(
          "Computes round(x / scale) + zero_point, rounding to even, and saturates to the dtype of "
          "`zero_point`. NaN gives 0.")
      .example("[-1., 0.25, 0.75, 200.], 0.5, uint8(10)", "uint8([8, 10, 12, 255])")
      .input("x", kNarrowFloats)
      .input("scale", kNarrowFloats)
      .input("zero_point", kSteps)
      .key()
      .output("y")
      .decompose(quantize_decomposition)
      .body("cpu", quantize_body, {.dtypes = kBytes});

  plugin.op("dequantize", scaled_shape, dequantize_dtype)
      .doc("Computes (x - zero_point) * scale in float32.")
      .example("uint8([8, 10, 255]), 0.5, uint8(10)", "[-1., 0., 122.5]")
      .input("x", kSteps)
      .input("scale", kNarrowFloats)
      .input("zero_point", kSteps)
      .output("y")
      .decompose(dequantize_decomposition)
      .body("cpu", dequantize_body, {.dtypes = kBytes});
}

}  // namespace tenon::quant
