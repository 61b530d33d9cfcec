#include "operands.hpp"
#include "packed_bits.hpp"

namespace tenon::quant {
namespace {

void unpack_bits_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  require(x.rank() > 0, "'x' must have at least one axis, but is a scalar");
  ctx.set_output(0, x.with_size(-1, x.at(-1) * (8 / bits_of(ctx))));
}

void unpack_bits_dtype(DTypeContext& ctx) {
  ctx.set_outputs(ctx.attr<bool>("is_signed") ? DType::int8 : DType::uint8);
}

void unpack_bits_decomposition(DecomposeContext& ctx) {
  const int bits = bits_of(ctx);
  const Value x = as_dtype(ctx.input(0), DType::int32);
  const int sign = ctx.attr<bool>("is_signed") ? 1 << (bits - 1) : 0;

  Values fields;
  for (int shift = 0; shift < 8; shift += bits) {
    const Value shifted = ctx.call("floor_divide", {x, ctx.scalar(1 << shift, DType::int32)});
    fields.push_back(ctx.call("remainder", {shifted + sign, ctx.scalar(1 << bits, DType::int32)}));
  }
  const Value values = ctx.call("stack", fields, {{"axis", -1}}) - sign;
  ctx.set_output(0, as_dtype(in_shape(values, ctx.output().shape()), ctx.output().dtype()));
}

void unpack_bits_cpu(KernelContext& ctx) {
  const int bits = bits_of(ctx);
  const bool is_signed = ctx.attr<bool>("is_signed");
  const auto* x = ctx.input(0).data<uint8_t>();
  auto* y = ctx.output(0).data<uint8_t>();
  ctx.threads().parallel_for(ctx.output(0).count(), kParallelGrain,
                             [&](int64_t begin, int64_t end) {
                               for (int64_t index = begin; index < end; ++index) {
                                 y[index] = packed_value(x, index, bits, is_signed);
                               }
                             });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("unpack_bits", unpack_bits_shape, unpack_bits_dtype)
      .doc("Splits each byte of the last axis into values of 2, 4 or 8 bits, the lowest first.")
      .example("uint8([33, 240]), is_signed=true", "int8([1, 2, 0, -1])")
      .input("x", DType::uint8)
      .output("values")
      .attr("bits", 4)
      .range(2, 8)
      .attr("is_signed", false)
      .decompose(unpack_bits_decomposition)
      .kernel("cpu", unpack_bits_cpu);
}

}  // namespace tenon::quant
