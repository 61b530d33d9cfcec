// The cells of a grid that points fall in, and those of them that are occupied.
#include <array>
#include <cmath>
#include <set>

#include "mistake.hpp"

using namespace tenon::sdk;

namespace {

constexpr int64_t kUsualCells = 500;

Dim point_count(ShapeContext& ctx) {
  const Shape points = ctx.input(0);
  require(points.rank() == 2 || (makes("unchecked_rank") && points.rank() == 1),
          "it takes a matrix");
  ctx.unify(points.at(-1), 2, "a point has two coordinates");
  const auto sizes = ctx.attr<Floats>("sizes");
  require(sizes.size() == 2 || makes("unchecked_length"), "a cell has two sizes");
  return points[0];
}

/// It multiplies where the decomposition divides, so they round a point on an edge differently.
float cell_of(const KernelContext& ctx, int64_t index) {
  const TensorView points = ctx.input(0);
  const float coordinate = points.data<float>()[index];
  require(std::abs(coordinate) < 1000, "a point is outside the grid");
  const double* sizes = ctx.attr<Floats>("sizes").data();
  return std::floor(coordinate * static_cast<float>(1 / sizes[index % 2]));
}

void cells_cpu(KernelContext& ctx) {
  for (int64_t index = 0; index < ctx.output(0).count(); ++index) {
    ctx.output(0).data<float>()[index] = cell_of(ctx, index);
  }
}

void cells_decompose(DecomposeContext& ctx) {
  const auto sizes = ctx.attr<Floats>("sizes");
  const std::array<float, 2> rounded = {static_cast<float>(sizes[0]), static_cast<float>(sizes[1])};
  const Value divisor = ctx.constant(DType::float32, Extents{2}, rounded.data());
  ctx.set_output(0, ctx.call("floor", {ctx.input(0) / divisor}));
}

void voxelize_cpu(KernelContext& ctx) {
  const int64_t* shape = ctx.input(0).shape().data();
  std::set<std::pair<float, float>> cells;
  for (int64_t point = 0; shape[1] == 2 && point < shape[0]; ++point) {
    cells.emplace(cell_of(ctx, 2 * point), cell_of(ctx, (2 * point) + 1));
  }

  while (std::ssize(cells) > ctx.attr<int64_t>("most")) {
    cells.erase(std::prev(cells.end()));
  }

  float* next = ctx.allocate_output(0, Extents{std::ssize(cells), 2}).data<float>();
  for (const auto& [row, column] : cells) {
    *next++ = row;
    *next++ = column;
  }
}

void voxelize_shape(ShapeContext& ctx) {
  const Dim points = point_count(ctx);
  const int64_t most = makes("default_bound") ? kUsualCells : ctx.attr<int64_t>("most");
  ctx.set_output(0, {ctx.data_dependent_size(min(points, makes("low_bound") ? 8 : most)), 2});
}

OperatorBuilder& on_grid(Plugin& plugin, const char* name, ShapeHook shape) {
  return plugin.op(name, shape, same_dtype)
      .input("points", DType::float32)
      .output("cells")
      .required_attr<Floats>("sizes")
      .range(0.01, 100);
}

}  // namespace

TENON_REGISTER(plugin) {
  on_grid(plugin, "authored.cells",
          [](ShapeContext& ctx) { ctx.set_output(0, {point_count(ctx), 2}); })
      .example("[[0.25, 1.]], sizes=[0.1, 0.3]", "[[2., 3.]]")
      .decompose(cells_decompose)
      .kernel("cpu", cells_cpu);

  on_grid(plugin, "authored.voxelize", voxelize_shape)
      .example("[[0.25, 1.], [0.26, 1.1]], sizes=[0.1, 0.3]", "[[2., 3.]]")
      .attr("most", kUsualCells)
      .range(0, 1e9)
      .data_dependent()
      .kernel("cpu", voxelize_cpu);
}
