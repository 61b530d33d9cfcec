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
  Shape tiled =
      input_of_rank(ctx, 0, std::ssize(repeats), "'repeats' must have a number for each axis");

  for (int64_t axis = 0; axis < tiled.rank(); ++axis) {
    tiled[axis] = tiled[axis] * repeats[axis];
  }
  ctx.set_output(0, tiled);
}

void tile_cpu(KernelContext& ctx) {
  Extents befores;
  befores.resize(ctx.input(0).rank(), 0);
  extend_input(ctx, befores, Border::wrap);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("tile", tile_shape, same_dtype)
      .doc("Repeats a whole tensor along each axis.")
      .example("[[1., 2.]], [2, 2]", "[[1., 2., 1., 2.], [1., 2., 1., 2.]]")
      .input("x")
      .contents_input("repeats")
      .output("tiled")
      .gradient(selection::picking_gradient, {"repeats"})
      .kernel("cpu", tile_cpu, {.strided = true});
}

}  // namespace tenon::layout
