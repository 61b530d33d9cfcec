#include "pool.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

Shape pooled_shape(ShapeContext& ctx, int input) {
  const Shape sizes(ctx.attr<Ints>("kernel"));
  require(!sizes.empty(), "'kernel' must have at least one size");

  const int64_t rank = sizes.rank() + 2;
  if (!ctx.has_rank(input) || ctx.input(input).rank() != rank) {
    ctx.unify_input(input, Shape::filled(rank, Dim::unknown()),
                    "'x' must have a batch axis, a channel axis and one for each size of 'kernel'");
  }
  return windowed_shape(ctx, ctx.input(input), sizes, ctx.attr<bool>("ceil_mode"));
}

}  // namespace

void pool_shape(ShapeContext& ctx) {
  const Shape y = pooled_shape(ctx, 0);
  ctx.set_output(0, y);
  ctx.set_output(1, y);
}

void pool_gradient_shape(ShapeContext& ctx) {
  ctx.unify_input(0, pooled_shape(ctx, 1), "'upstream' must have the pooled shape of 'x'");
  ctx.set_output(0, ctx.input(1));
}

OperatorBuilder& add_pool_attributes(OperatorBuilder& op) {
  op.required_attr<Ints>("kernel").range(1);
  return add_window_attributes(op, /*may_crop=*/false).attr("ceil_mode", false);
}

Pooling::Pooling(const Attributes& call, Ints x, Ints y)
    : window(call, x, y, call.attr<Ints>("kernel")),
      lanes(call.attr<bool>("channels_last") ? x.back() : 1),
      images(product(x.first(first_spatial_axis(call)))) {}

void Pooling::prepare_fold(PrepareContext& ctx) {
  columns.emplace(window.width(), Direction::forward);
  const Dim line_bytes = Dim(line_length()) * element_bytes(ctx.input_dtype(0));
  lines = WorkspaceBuffer<>(ctx, line_bytes, ctx.threads().count());
}

}  // namespace tenon::nn
