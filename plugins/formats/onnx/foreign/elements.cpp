// Gathering and scattering single elements along an axis. On the other axes the indices do not
// broadcast, as NumPy's do, but cover the leading part of the data.

#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

constexpr DTypeSet kElementIndices = DType::int32 | DType::int64;

void check_coverage(const ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const Shape indices = ctx.input(1);
  require(indices.rank() == x.rank(), "'indices' must have the rank of 'x'\nrank ", indices.rank(),
          " is not ", x.rank());

  const int64_t indexed = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  require(!(x[indexed].is(0) && surely_less(0, indices.count())),
          "an empty axis cannot be indexed");
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    require(axis == indexed || !surely_less(x[axis], indices[axis]),
            "'indices' may exceed 'x' only on the indexed axis\naxis ", axis, ": ", indices[axis],
            " is more than ", x[axis]);
  }
}

void gather_elements_shape(ShapeContext& ctx) {
  ctx.set_output(0, ctx.input(1));
  check_coverage(ctx);
}

void gather_elements_decomposition(DecomposeContext& ctx) {
  const Value indices = ctx.input(1);
  const auto axis = ctx.attr<int64_t>("axis");
  const Shape stops = indices.shape().with_size(axis, ctx.input(0).shape().at(axis));
  const Value starts = ctx.sizes(Shape::filled(stops.rank(), 0));
  const Value covered = ctx.call("slice", {ctx.input(0), starts, ctx.sizes(stops)});
  ctx.set_output(0, ctx.call("take_along_axis", {covered, indices}, ctx.arguments()));
}

void scatter_elements_shape(ShapeContext& ctx) {
  same_shape(ctx);
  check_coverage(ctx);
  ctx.unify_input(2, ctx.input(1), "'updates' must have the shape of 'indices'");
}

void scatter_elements_dtype(DTypeContext& ctx) {
  ctx.convert_input(2, ctx.input(0));
  same_dtype(ctx);
}

void scatter_elements_decomposition(DecomposeContext& ctx) {
  const Value indices = ctx.input(1);
  const Shape sizes = indices.shape();
  const int64_t indexed = normalize_axis(ctx.attr<int64_t>("axis"), sizes.rank());
  const auto integer = [&](int64_t number) { return ctx.scalar(number, DType::int64); };

  Values coordinates(sizes.rank(), indices);
  for (int64_t axis = 0; axis < sizes.rank(); ++axis) {
    if (axis != indexed) {
      const Shape line = Shape::filled(sizes.rank(), 1).with_size(axis, sizes[axis]);
      const Value count = ctx.call("squeeze", {ctx.sizes({sizes[axis]})});
      const Value range = ctx.call("arange", {integer(0), count, integer(1)});
      coordinates[axis] = ctx.call(
          "broadcast_to", {ctx.call("reshape", {range, ctx.sizes(line)}), ctx.sizes(sizes)});
    }
  }

  const Value places = ctx.call("stack", coordinates, {{"axis", -1}});
  ctx.set_output(0, ctx.call("scatter_nd", {ctx.input(0), places, ctx.input(2)},
                             {{"combine", ctx.attr<std::string_view>("combine")}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.gather_elements", gather_elements_shape, same_dtype)
      .doc("Picks one element along an axis for each index.")
      .example("[[1., 2.], [3., 4.]], [[1, 1, 0]], axis=1", "[[2., 2., 1.]]")
      .input("x")
      .input("indices", kElementIndices)
      .output("gathered")
      .attr("axis", 0)
      .decompose(gather_elements_decomposition);

  plugin.op("onnx.scatter_elements", scatter_elements_shape, scatter_elements_dtype)
      .doc("Copies a tensor, and combines updates with the elements that the indices would pick.")
      .example("[[1., 2.], [3., 4.]], [[1]], [[9.]], axis=1", "[[1., 9.], [3., 4.]]")
      .input("x")
      .input("indices", kElementIndices)
      .input("updates")
      .output("scattered")
      .attr("axis", 0)
      .attr("combine", "replace")
      .choices("replace|add|multiply|max|min")
      .decompose(scatter_elements_decomposition);
}

}  // namespace tenon::onnx_format
