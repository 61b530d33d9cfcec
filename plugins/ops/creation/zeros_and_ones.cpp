#include <algorithm>
#include <tenon/plugin.hpp>

#include "filled.hpp"

namespace tenon::creation {
namespace {

using namespace sdk;

template <int kElement>
void sized_shape(ShapeContext& ctx) {
  set_filled_output(ctx, requested_shape(ctx), ctx.attr<DType>("dtype"), kElement);
}

void sized_dtype(DTypeContext& ctx) { ctx.set_outputs(ctx.attr<DType>("dtype")); }

template <int kElement>
void sized_as_full(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.call("full", {ctx.input(0), ctx.scalar(kElement, ctx.output().dtype())}));
}

/// Starts an operator that fills a given shape with `kElement`.
template <int kElement>
OperatorBuilder& sized(Plugin& plugin, const char* name) {
  return plugin.op(name, sized_shape<kElement>, sized_dtype)
      .contents_input("shape")
      .output("filled")
      .attr("dtype", DType::float32)
      .decompose(sized_as_full<kElement>);
}

DType dtype_like(const OperandContext& ctx) {
  return ctx.has_attr("dtype") ? ctx.attr<DType>("dtype") : ctx.input_dtype(0);
}

template <int kElement>
void like_shape(ShapeContext& ctx) {
  set_filled_output(ctx, ctx.input(0), dtype_like(ctx), kElement);
}

void like_dtype(DTypeContext& ctx) { ctx.set_outputs(dtype_like(ctx)); }

template <int kElement>
void like_as_full(DecomposeContext& ctx) {
  const Value like = ctx.input(0);
  const bool has_sizes = like.has_rank() && std::ranges::all_of(like.shape(), &Dim::is_known);
  const Value shape = has_sizes ? ctx.integers(like.shape().extents()) : ctx.call("shape", {like});
  ctx.set_output(0, ctx.call("full", {shape, ctx.scalar(kElement, ctx.output().dtype())}));
}

/// Starts an operator that fills the shape of another tensor with `kElement`.
template <int kElement>
OperatorBuilder& shaped_like(Plugin& plugin, const char* name) {
  return plugin.op(name, like_shape<kElement>, like_dtype)
      .shape_input("like")
      .output("filled")
      .template optional_attr<DType>("dtype")
      .decompose(like_as_full<kElement>);
}

}  // namespace

TENON_REGISTER(plugin) {
  sized<0>(plugin, "zeros")
      .doc("Makes a tensor of zeros in the given shape.")
      .example("[2, 3]", "[[0., 0., 0.], [0., 0., 0.]]");

  sized<1>(plugin, "ones")
      .doc("Makes a tensor of ones in the given shape.")
      .example("[3], dtype=int32", "int32([1, 1, 1])");

  shaped_like<0>(plugin, "zeros_like")
      .doc("Makes zeros in the shape of another tensor, and by default in its dtype.")
      .example("[[1., 2.], [3., 4.]]", "[[0., 0.], [0., 0.]]");

  shaped_like<1>(plugin, "ones_like")
      .doc("Makes ones in the shape of another tensor, and by default in its dtype.")
      .example("[5., 6.], dtype=int64", "[1, 1]");
}

}  // namespace tenon::creation
