// Operators that compute nothing, but state the shape that MXNet demands of a value. They are what
// lets a weight's shape follow from the data's.

#include <tenon/plugin.hpp>

namespace tenon::mxnet {
namespace {

using namespace sdk;

template <int kInput>
void pass_input(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.input(kInput));
}

void dtype_of_second(DTypeContext& ctx) { ctx.set_outputs(ctx.input(1)); }

void expect_shape(ShapeContext& ctx) {
  ctx.set_output(0, ctx.unify_input(0, ctx.attr<Shape>("shape"), "'x' must have the given shape"));
}

void match_shape(ShapeContext& ctx) {
  ctx.set_output(0, ctx.unify_inputs("the operands must have one shape, as they do not broadcast"));
}

void filters_shape(ShapeContext& ctx) {
  const auto kernel = ctx.attr<Ints>("kernel");
  const auto filters = ctx.attr<int64_t>("num_filter");
  const auto groups = ctx.attr<int64_t>("num_group");
  require(filters % groups == 0, "'num_filter' must be a multiple of 'num_group'");

  const Shape any = Shape::filled(std::ssize(kernel) + 2, Dim::unknown());
  const Dim channels =
      ctx.unify_input(0, any, "'data' needs a batch axis, a channel axis and the kernel's axes")[1];
  Shape weight = ctx.attr<bool>("transposed") ? Shape{channels, filters / groups}
                                              : Shape{filters, floor_divide(channels, groups)};
  weight.append(kernel);
  ctx.set_output(0, ctx.unify_input(1, weight, "'weight' must fit the data and the settings"));
}

/// How many axes follow the channels'.
int64_t axes_after_channels(const Attributes& call, int64_t rank) {
  return rank - 1 - normalize_axis(call.attr<int64_t>("axis"), rank);
}

void per_channel_shape(ShapeContext& ctx) {
  const Shape data = ctx.input(0);
  Shape vector{data.at(ctx.attr<int64_t>("axis"))};
  if (ctx.attr<bool>("may_be_shared") && ctx.has_rank(1) && ctx.input(1).rank() == 1 &&
      !surely_different(ctx.input(1)[0], 1)) {
    vector = ctx.input(1);
  } else {
    vector = ctx.unify_input(1, vector, "'vector' must have one element for each channel");
  }

  vector.resize(1 + axes_after_channels(ctx, data.rank()), 1);
  ctx.set_output(0, vector);
}

void decompose_per_channel(DecomposeContext& ctx) {
  Extents added;
  while (added.size() < axes_after_channels(ctx, ctx.input(0).rank())) {
    added.push_back(added.size() + 1);
  }
  ctx.set_output(0, ctx.call("expand_dims", {ctx.input(1), ctx.integers(added)}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("mxnet.expect", expect_shape, same_dtype)
      .doc("Passes on a tensor, which must have the given shape.")
      .example("[1., 2.], shape=[2]", "[1., 2.]")
      .input("x")
      .output("same")
      .required_attr<Shape>("shape")
      .decompose(pass_input<0>);

  plugin.op("mxnet.match", match_shape, same_dtype)
      .doc("Passes on a tensor, which must have the shape of another.")
      .example("[1., 2.], [3., 4.]", "[1., 2.]")
      .input("x")
      .shape_input("other")
      .output("same")
      .decompose(pass_input<0>);

  plugin.op("mxnet.filters", filters_shape, dtype_of_second)
      .doc("Passes on the weight of a convolution, which must fit its data and settings.")
      .example("[[[0., 0., 0.]]], [[[1., 2.]]], kernel=[2], num_filter=1", "[[[1., 2.]]]")
      .shape_input("data")
      .input("weight")
      .output("same")
      .required_attr<Ints>("kernel")
      .range(1)
      .required_attr<int64_t>("num_filter")
      .range(1)
      .attr("num_group", 1)
      .range(1)
      .attr("transposed", false)
      .decompose(pass_input<1>);

  plugin.op("mxnet.per_channel", per_channel_shape, dtype_of_second)
      .doc("Lines a vector of one element per channel up with that axis of the data.")
      .example("[[[0.], [0.]]], [1., 2.]", "[[1.], [2.]]")
      .shape_input("data")
      .input("vector")
      .output("aligned")
      .attr("axis", 1)
      .attr("may_be_shared", false)
      .decompose(decompose_per_channel);
}

}  // namespace tenon::mxnet
