#include "hooks.hpp"

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tenon::reduce {

Shape reduced_shape(const Shape& x, AxisSet axes, bool keepdims) {
  Shape reduced;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!axes.contains(axis)) {
      reduced.push_back(x[axis]);
    } else if (keepdims) {
      reduced.push_back(1);
    }
  }
  return reduced;
}

AxisSet reduced_axes(const ShapeContext& ctx) {
  const int64_t rank = ctx.input(0).rank();
  if (!ctx.has_input(1)) {
    return AxisSet::all(rank);
  }

  require(ctx.input(1).rank() <= 1, "'axes' must be a number or a vector");
  AxisSet axes;
  for (const Dim axis : ctx.integers(1)) {
    axes.insert(axis.value(), rank);
  }
  return axes;
}

void reduction_shape(ShapeContext& ctx) {
  const bool keepdims = ctx.attr<bool>("keepdims");
  if (!ctx.has_input(1) && !keepdims) {
    ctx.set_output(0, {});
    return;
  }

  // The rank follows from the number of axes alone, and with `keepdims` not even from that.
  const Shape x = ctx.input(0);
  if (ctx.has_input(1) &&
      !(ctx.has_contents(1) && std::ranges::all_of(ctx.integers(1), &Dim::is_known))) {
    const int64_t rank = keepdims ? x.rank() : x.rank() - ctx.input(1).count().value();
    require(rank >= 0, "'axes' must not name more axes than 'x' has");
    ctx.set_output(0, Shape::filled(rank, Dim::unknown()));
  }

  ctx.set_output(0, reduced_shape(x, reduced_axes(ctx), keepdims));
}

void running_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  ctx.set_output(0, x);
}

void reduce_contents(ShapeContext& ctx, Dim initial, Dim (*combine)(Dim, Dim)) {
  // A dim is signed, and so cannot stand for every uint64.
  constexpr DTypeSet kFollowed = kAllDTypes.without(kFloats | DType::uint64);
  if (!ctx.tracks_contents() || !ctx.has_contents(0) || !kFollowed.contains(ctx.input_dtype(0))) {
    return;
  }

  const Shape x = ctx.input(0);
  const Shape kept = reduced_shape(x, reduced_axes(ctx), true);
  if (kept.count().value() > TENON_MAX_TRACKED_ELEMENTS) {
    return;
  }

  const Extents sizes = x.extents();
  const Extents kept_sizes = kept.extents();
  const Extents kept_strides = dense_strides(kept_sizes);
  const TensorView totals_view(DType::int64, kept_sizes, kept_strides, nullptr);
  const StridedLoop loop(sizes, {totals_view.broadcast_strides(sizes)});

  std::vector<Dim> totals(totals_view.count(), initial);
  const Dim* element = ctx.integers(0).data();
  loop.for_each_row(0, loop.count(), [&](const StridedLoop::Offsets& row, int64_t length) {
    for (int64_t column = 0; column < length; ++column) {
      Dim& total = totals[row[0] + (column * loop.row_stride(0))];
      total = combine(total, *element++);
    }
  });
  ctx.set_contents(0, totals);
}

void widen_integers(DTypeContext& ctx) {
  DType dtype = ctx.input(0);
  if (!kFloats.contains(dtype)) {
    dtype = kUnsigned.contains(dtype) ? DType::uint64 : DType::int64;
  }
  ctx.convert_input(0, dtype);
  ctx.set_output(0, dtype);
}

void real_dtype(DTypeContext& ctx) {
  const DType dtype = kFloats.contains(ctx.input(0)) ? ctx.input(0) : DType::float32;
  ctx.convert_input(0, dtype);
  ctx.set_output(0, dtype);
}

Value without_reduced_axes(const BuildContext& ctx, Value kept) {
  return ctx.attr<bool>("keepdims") ? kept : ctx.call("sum", {kept, ctx.input(1)});
}

Value with_reduced_axes(const GradientContext& ctx, Value reduced) {
  const bool broadcasts = ctx.attr<bool>("keepdims") || !ctx.input(1);
  return broadcasts ? reduced : ctx.call("expand_dims", {reduced, ctx.input(1)});
}

Value reduce_alike(const GradientContext& ctx, const char* op, Value x) {
  return ctx.call(op, {x, ctx.input(1)}, {{"keepdims", true}});
}

}  // namespace tenon::reduce
