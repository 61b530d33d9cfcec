/// Clean-ups that leave the later stages fewer spellings of each pattern to recognise.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <tenon/plugin.hpp>
#include <vector>

#include "transpose.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void drop_if_shape_is_kept(RewriteContext& ctx) {
  if (surely_equal(ctx.input(0).shape(), ctx.output().shape())) {
    ctx.set_output(0, ctx.input(0));
  }
}

void drop_full_slice(RewriteContext& ctx) {
  const Value steps = ctx.input(4);
  if (!steps || std::ranges::all_of(steps.integers(), [](int64_t step) { return step > 0; })) {
    drop_if_shape_is_kept(ctx);
  }
}

Value transpose_unless_identity(const Builder& builder, Value x, const Extents& permutation) {
  return std::ranges::is_sorted(permutation)
             ? x
             : builder.call("transpose", {x}, {{"axes", permutation}});
}

void simplify_transpose(RewriteContext& ctx) {
  const int64_t rank = ctx.output().rank();
  const Extents permutation = permutation_of(ctx, rank);

  if (const std::optional<Node> inner = ctx.producer(ctx.input(0), "transpose")) {
    const auto both = permuted<Extents>(permutation_of(*inner, rank), permutation);
    ctx.set_output(0, transpose_unless_identity(ctx, inner->input(0), both));
  } else if (std::ranges::is_sorted(permutation)) {
    ctx.set_output(0, ctx.input(0));
  }
}

void merge_reshapes(RewriteContext& ctx) {
  const std::optional<Node> inner = ctx.producer(ctx.input(0));
  if (inner &&
      (inner->op() == "reshape" || inner->op() == "expand_dims" || inner->op() == "squeeze")) {
    ctx.set_output(0, ctx.call("reshape", {inner->input(0), ctx.sizes(ctx.output().shape())}));
  }
}

/// Per axis of `flat`, the axes of `original` that it merges, leaving out those of size 1.
std::optional<std::vector<Extents>> merged_axes(const Shape& original, const Shape& flat) {
  std::vector<Extents> runs;
  int64_t next = 0;
  for (const Dim size : flat) {
    Extents& run = runs.emplace_back();
    for (Dim merged = 1; !surely_equal(merged, size); merged = merged * original[next++]) {
      if (next == original.rank()) {
        return std::nullopt;
      }
      if (!original[next].is(1)) {
        run.push_back(next);
      }
    }
  }
  return runs;
}

/// The permutation that gives `original` this shape, with the `moved` axes in their order. The
/// others have the size 1, and keep theirs.
std::optional<Extents> completed_permutation(const Shape& original, const Extents& moved,
                                             const Shape& shape) {
  Extents ones;
  for (int64_t axis = 0; axis < original.rank(); ++axis) {
    if (original[axis].is(1)) {
      ones.push_back(axis);
    }
  }

  Extents permutation;
  std::span<const int64_t> ones_left = ones;
  std::span<const int64_t> moved_left = moved;
  for (const Dim size : shape) {
    std::span<const int64_t>& left = size.is(1) ? ones_left : moved_left;
    if (left.empty() || !surely_equal(original[left.front()], size)) {
      return std::nullopt;
    }
    permutation.push_back(left.front());
    left = left.subspan(1);
  }
  return permutation;
}

/// Exporters transpose the last axes of a batch by flattening it first and restoring it after.
void see_through_flattened_transpose(RewriteContext& ctx) {
  const std::optional<Node> transpose = ctx.producer(ctx.input(0), "transpose");
  const std::optional<Node> flatten =
      transpose ? ctx.producer(transpose->input(0), "reshape") : std::nullopt;
  if (!flatten || flatten->input(0).rank() != ctx.output().rank() ||
      ctx.output().shape().count().is(0)) {
    return;
  }

  const Value x = flatten->input(0);
  const Shape flat = flatten->output().shape();
  const std::optional<std::vector<Extents>> runs = merged_axes(x.shape(), flat);
  if (!runs) {
    return;
  }

  Extents moved;
  for (const int64_t axis : permutation_of(*transpose, flat.rank())) {
    moved.append((*runs)[axis]);
  }
  if (const auto permutation = completed_permutation(x.shape(), moved, ctx.output().shape())) {
    ctx.set_output(0, transpose_unless_identity(ctx, x, *permutation));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("drop_identity_reshape", "reshape", drop_if_shape_is_kept,
                 {.takes_symbols = true});
  plugin.rewrite("drop_identity_broadcast", "broadcast_to", drop_if_shape_is_kept,
                 {.takes_symbols = true});
  plugin.rewrite("drop_full_slice", "slice", drop_full_slice, {.takes_symbols = true});
  plugin.rewrite("simplify_transpose", "transpose", simplify_transpose, {.takes_symbols = true});
  plugin.rewrite("merge_reshapes", "reshape", merge_reshapes, {.takes_symbols = true});
  plugin.rewrite("see_through_flattened_transpose", "reshape", see_through_flattened_transpose,
                 {.takes_symbols = true});
}

}  // namespace tenon::layout
