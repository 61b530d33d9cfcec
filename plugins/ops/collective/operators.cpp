#include <cstdint>
#include <tenon/plugin.hpp>

#include "world.hpp"

namespace tenon::collective {
namespace {

using namespace sdk;

constexpr DTypeSet kSummedDTypes = kNumbers.without(kHalves);

void place_shape(ShapeContext& ctx) { ctx.set_output(0, Shape{}); }
void place_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

void rank_cpu(KernelContext& ctx) { *ctx.output(0).data<int64_t>() = World::instance().rank(); }
void size_cpu(KernelContext& ctx) { *ctx.output(0).data<int64_t>() = World::instance().size(); }

Value summed_upstream(const GradientContext& ctx) {
  return ctx.call("collective.all_reduce", {ctx.upstream()});
}

void all_reduce_dtype(DTypeContext& ctx) {
  require(!ctx.attr<bool>("mean") || kFloats.contains(ctx.input(0)), "a mean needs floats, not ",
          ctx.input(0));
  same_dtype(ctx);
}

void all_reduce_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.call("collective.all_reduce", {ctx.upstream()}, ctx.arguments()));
}

void all_reduce_cpu(KernelContext& ctx) {
  World& world = World::instance();
  world.all_sum(ctx.input(0), ctx.output(0));
  if (ctx.attr<bool>("mean")) {
    visit_dtype<kFloats.without(kHalves)>(ctx.input_dtype(0), [&]<typename T>() {
      for (T& total : ctx.output(0).elements<T>()) {
        total /= static_cast<T>(world.size());
      }
    });
  }
}

void broadcast_shape(ShapeContext& ctx) {
  const int size = World::instance().size();
  require(ctx.attr<int64_t>("root") < size, "'root' must be below the number of processes, ", size);
  same_shape(ctx);
}

void broadcast_gradient(GradientContext& ctx) {
  const Value total = summed_upstream(ctx);
  const Value is_root = ctx.call("equal", {ctx.call("collective.rank", {}),
                                           ctx.scalar(ctx.attr<int64_t>("root"), DType::int64)});
  ctx.set_gradient(0, ctx.call("where", {is_root, total, ctx.scalar(0, total.dtype())}));
}

void broadcast_cpu(KernelContext& ctx) {
  World::instance().broadcast(ctx.input(0), ctx.output(0),
                              static_cast<int>(ctx.attr<int64_t>("root")));
}

void all_gather_shape(ShapeContext& ctx) {
  ctx.set_output(0, ctx.input(0).with_axis(0, World::instance().size()));
}

void all_gather_gradient(GradientContext& ctx) {
  ctx.set_gradient(
      0, ctx.call("take", {summed_upstream(ctx), ctx.call("collective.rank", {})}, {{"axis", 0}}));
}

void all_gather_cpu(KernelContext& ctx) {
  World::instance().all_gather(ctx.input(0), ctx.output(0));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("collective.rank", place_shape, place_dtype)
      .doc("Gives this process's place in its job, from 0.")
      .example("", "0")
      .output("rank")
      .on_host()
      .kernel("cpu", rank_cpu);

  plugin.op("collective.size", place_shape, place_dtype)
      .doc("Gives the number of processes in the job.")
      .example("", "1")
      .output("size")
      .on_host()
      .kernel("cpu", size_cpu);

  plugin.op("collective.all_reduce", same_shape, all_reduce_dtype)
      .doc("Gives every process the sum, or the mean, of all their tensors.")
      .example("[1., 2.]", "[1., 2.]")
      .input("x", kNumbers)
      .output("reduced")
      .attr("mean", false)
      .side_effects()
      .gradient(all_reduce_gradient)
      .decompose(compute_in_float32)
      .kernel("cpu", all_reduce_cpu, {.dtypes = kSummedDTypes});

  plugin.op("collective.broadcast", broadcast_shape, same_dtype)
      .doc("Gives every process the tensor of the one whose rank is `root`.")
      .example("[1., 2.]", "[1., 2.]")
      .input("x")
      .output("copy")
      .attr("root", 0)
      .range(0)
      .side_effects()
      .gradient(broadcast_gradient)
      .kernel("cpu", broadcast_cpu);

  plugin.op("collective.all_gather", all_gather_shape, same_dtype)
      .doc("Gives every process all their tensors, stacked by rank along a new first axis.")
      .example("[1., 2.]", "[[1., 2.]]")
      .input("x")
      .output("gathered")
      .side_effects()
      .gradient(all_gather_gradient)
      .kernel("cpu", all_gather_cpu);
}

}  // namespace tenon::collective
