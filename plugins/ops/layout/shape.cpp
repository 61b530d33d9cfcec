#include <algorithm>
#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::layout {
namespace {

using namespace sdk;

/// The sizes from `start` up to `stop`, which are clamped as in a slice.
Shape selected_sizes(const OperandContext& ctx) {
  const Shape x = Shape::of(ctx.raw_input(0));
  const auto place = [&](const char* name) {
    const auto bound = ctx.attr<int64_t>(name);
    return std::clamp<int64_t>(bound < 0 ? bound + x.rank() : bound, 0, x.rank());
  };

  const int64_t start = place("start");
  const int64_t stop = ctx.has_attr("stop") ? place("stop") : x.rank();
  return x.slice(start, std::max(start, stop));
}

void shape_shape(ShapeContext& ctx) {
  if (!ctx.has_rank(0)) {
    ctx.set_output(0, {Dim::unknown()});
    return;
  }

  const Shape sizes = selected_sizes(ctx);
  ctx.set_output(0, {sizes.rank()});
  ctx.set_contents(0, sizes);
}

void shape_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

void shape_cpu(KernelContext& ctx) {
  std::ranges::copy(selected_sizes(ctx).extents(), ctx.output(0).data<int64_t>());
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("shape", shape_shape, shape_dtype)
      .doc("Gives a tensor's sizes, from axis `start` up to `stop`, as a vector.")
      .example("[[1., 2., 3.], [4., 5., 6.]]", "[2, 3]")
      .shape_input("x")
      .output("sizes")
      .attr("start", 0)
      .optional_attr<int64_t>("stop")
      .on_host()
      .kernel("cpu", shape_cpu, {.strided = true});
}

}  // namespace tenon::layout
