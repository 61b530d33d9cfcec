/// Clean-ups that leave the later stages fewer spellings of each pattern to recognise.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <tenon/plugin.hpp>

#include "reshape.hpp"
#include "transpose.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

/// Sizes or axes that arrive in the run have yet to be checked, so their call has to stay.
bool has_constant_arguments(const Node& node) {
  return std::ranges::all_of(node.inputs(1),
                             [](Value value) { return !value || value.is_constant(); });
}

void drop_if_shape_is_kept(RewriteContext& ctx) {
  if (has_constant_arguments(ctx) && surely_equal(ctx.input(0).shape(), ctx.output().shape())) {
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
  if (inner && has_constant_arguments(ctx) && has_constant_arguments(*inner) &&
      (inner->op() == "reshape" || inner->op() == "expand_dims" || inner->op() == "squeeze")) {
    const Extents shape = ctx.output().shape().extents();
    ctx.set_output(0, ctx.call("reshape", {inner->input(0)}, {{"shape", shape}}));
  }
}

/// The transpose of a dense tensor of shape `original` that has this shape and these strides.
std::optional<Extents> matching_permutation(const Extents& original, const Extents& shape,
                                            const Extents& strides) {
  const Extents original_strides = dense_strides(original);
  const int64_t rank = original.size();

  Extents permutation;
  AxisSet used;
  for (int64_t axis = 0; axis < rank; ++axis) {
    // Axes of size 1 are all alike, and keep their order.
    const auto matches = [&](int64_t source) {
      return !used.contains(source) && original[source] == shape[axis] &&
             (shape[axis] == 1 || original_strides[source] == strides[axis]);
    };

    int64_t source = 0;
    while (source < rank && !matches(source)) {
      ++source;
    }
    if (source == rank) {
      return std::nullopt;
    }
    permutation.push_back(used.insert(source, rank));
  }
  return permutation;
}

/// Exporters transpose the last axes of a batch by flattening it first and restoring it after.
void see_through_flattened_transpose(RewriteContext& ctx) {
  const std::optional<Node> transpose = ctx.producer(ctx.input(0), "transpose");
  const std::optional<Node> flatten =
      transpose ? ctx.producer(transpose->input(0), "reshape") : std::nullopt;
  if (!flatten || !has_constant_arguments(ctx) || !has_constant_arguments(*flatten)) {
    return;
  }

  const Value x = flatten->input(0);
  const Extents original = x.shape().extents();
  const Extents shape = ctx.output().shape().extents();
  if (original.size() != shape.size() || product(shape) == 0) {
    return;
  }

  // Follow the strides that a dense `x` would have through all three calls.
  const Extents flat = flatten->output().shape().extents();
  const Extents order = permutation_of(*transpose, flat.size());
  const std::optional<Extents> strides = reshaped_strides(
      permuted<Extents>(flat, order), permuted<Extents>(dense_strides(flat), order), shape);
  if (!strides) {
    return;
  }

  if (const std::optional<Extents> permutation = matching_permutation(original, shape, *strides)) {
    ctx.set_output(0, transpose_unless_identity(ctx, x, *permutation));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("drop_identity_reshape", "reshape", drop_if_shape_is_kept);
  plugin.rewrite("drop_identity_broadcast", "broadcast_to", drop_if_shape_is_kept);
  plugin.rewrite("drop_full_slice", "slice", drop_full_slice);
  plugin.rewrite("simplify_transpose", "transpose", simplify_transpose);
  plugin.rewrite("merge_reshapes", "reshape", merge_reshapes);
  plugin.rewrite("see_through_flattened_transpose", "reshape", see_through_flattened_transpose);
}

}  // namespace tenon::layout
