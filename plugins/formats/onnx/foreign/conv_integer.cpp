#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

#include "foreign/sliding_axis.hpp"

namespace tenon::onnx_format {
namespace {

using namespace sdk;

enum ConvIntegerInput : uint8_t { kImages, kFilters, kImageZero, kFilterZeros };

void conv_integer_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(kImages);
  const Shape weight = ctx.input(kFilters);
  require(x.rank() > 2 && weight.rank() == x.rank(),
          "'x' and 'weight' must have one rank, of at least 3");
  const auto groups = ctx.attr<int64_t>("groups");
  require(!weight[0].is_known() || weight[0].value() % groups == 0,
          "the filters must divide into 'groups'");
  ctx.unify(x[1], weight[1] * groups,
            "'x' must have the channels of 'weight', once for each group");

  Shape y{x[0], weight[0]};
  const bool is_explicit = ctx.attr<std::string_view>("padding") == "explicit";
  for (int64_t axis = 2; axis < x.rank(); ++axis) {
    require(!weight[axis].is(0), "a filter must have a size of at least 1 on each axis");
    const SlidingAxis sliding(ctx, axis - 2, x.rank() - 2);
    require(is_explicit || (sliding.before == 0 && sliding.after == 0),
            "'pads' may only be given where 'padding' is explicit");
    y.push_back(is_explicit ? sliding.block_count(x[axis], weight[axis])
                            : ceil_divide(x[axis], sliding.stride));
    require(!surely_less(y.back(), x[axis].is(0) || !x[axis].is_known() ? 0 : 1),
            "the filters must fit in the padded 'x'");
  }
  ctx.set_output(0, y);

  require(!ctx.has_input(kImageZero) || !surely_different(ctx.input(kImageZero).count(), 1),
          "'x_zero' must have one element");
  if (ctx.has_input(kFilterZeros) && surely_different(ctx.input(kFilterZeros).count(), 1)) {
    ctx.unify_input(kFilterZeros, {weight[0]}, "'weight_zero' must be one, or one for each filter");
  }
}

void conv_integer_dtype(DTypeContext& ctx) {
  require(!ctx.has_input(kImageZero) || ctx.input(kImageZero) == ctx.input(kImages),
          "'x_zero' must have the dtype of 'x'");
  require(!ctx.has_input(kFilterZeros) || ctx.input(kFilterZeros) == ctx.input(kFilters),
          "'weight_zero' must have the dtype of 'weight'");
  ctx.set_output(0, DType::int32);
}

void conv_integer_decomposition(DecomposeContext& ctx) {
  Values inputs = ctx.inputs();
  if (ctx.input(kFilterZeros)) {
    inputs[kFilterZeros] = ctx.call("reshape", {inputs[kFilterZeros]}, {{"shape", {-1}}});
  }
  ctx.set_output(0, ctx.call("quantized_conv", inputs, ctx.arguments()));
}

}  // namespace

TENON_REGISTER(plugin) {
  constexpr DTypeSet kBytes = DType::int8 | DType::uint8;
  add_sliding_attributes(plugin.op("onnx.conv_integer", conv_integer_shape, conv_integer_dtype))
      .doc("Convolves bytes exactly, once their zero points are taken off.")
      .example("uint8([[[1, 2, 4]]]), uint8([[[2, 3]]])", "int32([[[8, 16]]])")
      .input("x", kBytes)
      .input("weight", kBytes)
      .input("x_zero", kBytes)
      .optional()
      .input("weight_zero", kBytes)
      .optional()
      .output("sums")
      .attr("padding", "explicit")
      .choices("explicit|same_upper|same_lower")
      .attr("groups", 1)
      .range(1)
      .decompose(conv_integer_decomposition);
}

}  // namespace tenon::onnx_format
