#include <tenon/plugin.hpp>

namespace tenon::mxnet {
namespace {

using namespace sdk;

void fully_connected_shape(ShapeContext& ctx) {
  const auto units = ctx.attr<int64_t>("num_hidden");
  if (ctx.has_input(2)) {
    ctx.unify_input(2, {units}, "'bias' must have one element per unit");
  }

  Shape data = ctx.input(0);
  require(!data.empty(), "'data' must have an axis");
  if (ctx.attr<bool>("flatten")) {
    data = {data[0], data.slice(1, data.rank()).count()};
  }
  ctx.unify_input(1, {units, data.at(-1)},
                  "'weight' must have a row per unit, as long as the data's");
  ctx.set_output(0, data.with_size(-1, units));
}

void decompose_fully_connected(DecomposeContext& ctx) {
  Value data = ctx.input(0);
  if (ctx.attr<bool>("flatten") && data.rank() != 2) {
    data = ctx.call("mxnet.reshape", {data}, {{"shape", {0, -1}}});
  }
  ctx.set_output(0,
                 ctx.call("linear", {data, ctx.call("transpose", {ctx.input(1)}), ctx.input(2)}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("mxnet.fully_connected", fully_connected_shape, promote_inputs)
      .doc("Computes data @ weight.T + bias, by default with all axes but the first as one.")
      .example("[[[1.], [2.]]], [[3., 4.]], [0.5], num_hidden=1", "[[11.5]]")
      .input("data", kNumbers)
      .input("weight", kNumbers)
      .input("bias", kNumbers)
      .optional()
      .output("y")
      .required_attr<int64_t>("num_hidden")
      .range(1)
      .attr("flatten", true)
      .decompose(decompose_fully_connected);
}

}  // namespace tenon::mxnet
