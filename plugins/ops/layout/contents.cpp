#include "contents.hpp"

#include <vector>

#include "inputs.hpp"

namespace tenon::layout {
namespace {

bool is_small(const Shape& shape) {
  return all_known(shape) && shape.count().value() <= TENON_MAX_TRACKED_ELEMENTS;
}

}  // namespace

bool follows_contents(const ShapeContext& ctx) {
  return ctx.tracks_contents() && ctx.has_contents(0) && !kFloats.contains(ctx.input_dtype(0)) &&
         all_known(ctx.input(0));
}

void keep_contents(ShapeContext& ctx) {
  if (follows_contents(ctx) && is_small(ctx.input(0))) {
    ctx.set_contents(0, ctx.integers(0));
  }
}

void view_contents(ShapeContext& ctx, int output, const Shape& shape, Ints strides,
                   int64_t offset) {
  if (!is_small(shape)) {
    return;
  }

  const Dims source = ctx.integers(0);
  const StridedLoop loop(shape.extents(), {strides});
  std::vector<Dim> elements;
  loop.for_each_row(0, loop.count(), [&](const StridedLoop::Offsets& row, int64_t length) {
    for (int64_t column = 0; column < length; ++column) {
      elements.push_back(source[offset + row[0] + (column * loop.row_stride(0))]);
    }
  });
  ctx.set_contents(output, elements);
}

void join_contents(ShapeContext& ctx, const Shape& joined, int64_t axis) {
  if (!ctx.tracks_contents() || !is_small(joined) || joined.count().is(0)) {
    return;
  }

  bool any_known = false;
  for (int input = 0; input < ctx.input_count(); ++input) {
    if (kFloats.contains(ctx.input_dtype(input))) {
      return;
    }
    any_known = any_known || ctx.has_contents(input);
  }
  if (!any_known) {
    return;
  }

  const int64_t rows = joined.slice(0, normalize_axis(axis, joined.rank())).count().value();
  std::vector<Dim> elements;
  for (int64_t row = 0; row < rows; ++row) {
    for (int input = 0; input < ctx.input_count(); ++input) {
      const Dims item = ctx.integers(input);
      const int64_t width = std::ssize(item) / rows;
      elements.insert(elements.end(), item.begin() + (row * width),
                      item.begin() + ((row + 1) * width));
    }
  }
  ctx.set_contents(0, elements);
}

}  // namespace tenon::layout
