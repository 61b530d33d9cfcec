#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

void feature_rows_shape(ShapeContext& ctx) {
  Shape x = ctx.input(0);
  require(x.rank() > 0, "'x' must have an axis of features, but is a scalar");
  if (ctx.has_attr("features")) {
    x = x.with_size(-1, ctx.unify(x.at(-1), ctx.attr<int64_t>("features"),
                                  "'x' must have as many features as the node has numbers for"));
  }
  ctx.set_output(0, x.rank() == 1 && ctx.attr<bool>("batched") ? Shape{1, x[0]} : x);
}

void feature_rows_decomposition(DecomposeContext& ctx) {
  const Value x = ctx.input(0);
  const bool is_kept = ctx.output().rank() == x.rank();
  ctx.set_output(0, is_kept ? x : ctx.call("expand_dims", {x}, {{"axes", {0}}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.feature_rows", feature_rows_shape, same_dtype)
      .doc(
          "Passes on a tensor whose last axis holds `features`. If `batched`, a vector becomes one "
          "row.")
      .example("[1., 2.], features=2", "[[1., 2.]]")
      .input("x")
      .output("rows")
      .optional_attr<int64_t>("features")
      .range(0)
      .attr("batched", true)
      .decompose(feature_rows_decomposition);
}

}  // namespace tenon::onnx_format
