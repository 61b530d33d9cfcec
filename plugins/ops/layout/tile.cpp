#include <algorithm>
#include <cstdint>
#include <selection/gradient.hpp>
#include <tenon/plugin.hpp>

#include "extend.hpp"
#include "inputs.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void tile_shape(ShapeContext& ctx) {
  const Dims repeats = sizes_input(ctx, 1, "repeats");
  const Shape x = ctx.input(0);
  Shape tiled = Shape::filled(std::max<int64_t>(std::ssize(repeats) - x.rank(), 0), 1);
  tiled.append(x);

  const int64_t first = tiled.rank() - std::ssize(repeats);
  for (int64_t axis = first; axis < tiled.rank(); ++axis) {
    tiled[axis] = tiled[axis] * repeats[axis - first];
  }
  ctx.set_output(0, tiled);
}

void tile_cpu(KernelContext& ctx) {
  Extents befores;
  befores.resize(ctx.output(0).rank(), 0);
  extend_input(ctx, befores, Border::wrap);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("tile", tile_shape, same_dtype)
      .doc("Repeats a whole tensor, with its axes and the repeats lined up at their ends.")
      .example("[[1., 2.]], [2, 2]", "[[1., 2., 1., 2.], [1., 2., 1., 2.]]")
      .input("x")
      .contents_input("repeats")
      .output("tiled")
      .gradient(selection::picking_gradient, {"repeats"})
      .kernel("cpu", tile_cpu, {.strided = true});
}

}  // namespace tenon::layout
