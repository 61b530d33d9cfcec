// One operator for each kind of schema that a bridge has to express, or to refuse.

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <tenon/plugin.hpp>
#include <thread>

using namespace tenon::sdk;

namespace {

void affine_decompose(DecomposeContext& ctx) {
  const Value scaled = ctx.input(1) ? ctx.input(0) * ctx.input(1) : ctx.input(0);
  ctx.set_output(0, (ctx.input(2) ? scaled + ctx.input(2) : scaled) * ctx.attr<double>("lambda"));
}

void total_decompose(DecomposeContext& ctx) {
  Value total = ctx.input(0) * 2;
  for (int input = 1; input < std::ssize(ctx.inputs()); ++input) {
    total = total + ctx.input(input);
  }
  ctx.set_output(0, total);
}

void peak_shape(ShapeContext& ctx) {
  ctx.set_output(0, ctx.input(0).without_axis(-1));
  ctx.set_output(1, ctx.input(0).without_axis(-1));
}

void peak_dtype(DTypeContext& ctx) {
  ctx.set_output(0, ctx.input(0));
  ctx.set_output(1, DType::int64);
}

void peak_decompose(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.call("max", {ctx.input(0)}, {{"axes", {-1}}}));
  ctx.set_output(1, ctx.call("argmax", {ctx.input(0)}, {{"axis", -1}}));
}

void spread_shape(ShapeContext& ctx) { ctx.set_output(0, ctx.attr<Shape>("shape")); }

void spread_dtype(DTypeContext& ctx) { ctx.set_output(0, ctx.attr<DType>("dtype")); }

void spread_decompose(DecomposeContext& ctx) {
  const Value value = ctx.call("cast", {ctx.input(0)}, {{"dtype", ctx.attr<DType>("dtype")}});
  ctx.set_output(0, ctx.call("broadcast_to", {value, ctx.sizes(ctx.attr<Shape>("shape"))}));
}

void every_other_shape(ShapeContext& ctx) {
  ctx.set_output(0, {min(ceil_divide(ctx.input(0).at(0), 2), 100)});
}

/// It needs the last size as a number.
void root_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  ctx.set_output(0, x.with_size(x.rank() - 1, std::lround(std::sqrt(x.at(-1).value()))));
}

template <int64_t kStep>
void pick_cpu(KernelContext& ctx) {
  for (int64_t place = 0; place < ctx.output(0).count(); ++place) {
    ctx.output(0).data<float>()[place] = ctx.input(0).data<float>()[place * kStep];
  }
}

void scalar_shape(ShapeContext& ctx) { ctx.set_output(0, Shape()); }

void int64_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

void tick_cpu(KernelContext& ctx) {
  static std::atomic<int64_t> calls = 0;
  *ctx.output(0).data<int64_t>() = ++calls;
}

void address_cpu(KernelContext& ctx) {
  *ctx.output(0).data<int64_t>() = reinterpret_cast<int64_t>(ctx.input(0).data());
}

void thread_ids_cpu(KernelContext& ctx) {
  ctx.threads().parallel_for(ctx.output(0).count(), 1, [&](int64_t begin, int64_t end) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    std::fill_n(ctx.output(0).data<int64_t>() + begin, end - begin, syscall(SYS_gettid));
  });
}

void fail_cpu(KernelContext& ctx) {
  require(ctx.input(0).item<double>(0) >= 0, "the gauge reads below zero");
  *ctx.output(0).data<int64_t>() = 0;
}

template <int kVersion>
void edition_cpu(KernelContext& ctx) {
  *ctx.output(0).data<int64_t>() = kVersion;
}

OperatorBuilder& add_reading(Plugin& plugin, const char* name, KernelFunction kernel) {
  return plugin.op(name, scalar_shape, int64_dtype).input("x").output("y").kernel("cpu", kernel);
}

}  // namespace

TENON_PLUGIN(gauge, "1.0.0", plugin) {
  plugin.op("gauge.affine", broadcast_inputs, promote_inputs)
      .input("x")
      .input("scale")
      .optional()
      .input("bias")
      .optional()
      .output("y")
      .attr("lambda", 1.0)
      .decompose(affine_decompose);
  plugin.op("gauge.total", broadcast_inputs, promote_inputs)
      .input("x")
      .variadic_input("others")
      .optional()
      .output("y")
      .decompose(total_decompose);
  plugin.op("gauge.peak", peak_shape, peak_dtype)
      .input("x")
      .output("peak")
      .output("place")
      .optional()
      .decompose(peak_decompose);
  plugin.op("gauge.spread", spread_shape, spread_dtype)
      .input("value")
      .output("y")
      .required_attr<Shape>("shape")
      .attr("dtype", DType::float32)
      .decompose(spread_decompose);
  plugin.op("gauge.every_other", every_other_shape, same_dtype)
      .input("x", DType::float32)
      .output("y")
      .kernel("cpu", pick_cpu<2>);
  plugin.op("gauge.root", root_shape, same_dtype)
      .input("x", DType::float32)
      .output("y")
      .kernel("cpu", pick_cpu<1>);
  plugin.op("gauge.thread_ids", same_shape, int64_dtype)
      .input("x")
      .output("ids")
      .kernel("cpu", thread_ids_cpu);

  add_reading(plugin, "gauge.tick", tick_cpu).side_effects();
  add_reading(plugin, "gauge.address", address_cpu);
  add_reading(plugin, "gauge.name", address_cpu);
  add_reading(plugin, "gauge.fail", fail_cpu);
  add_reading(plugin, "gauge.apply", fail_cpu).required_attr<Subgraph>("body");
  add_reading(plugin, "org.gauge.edition", edition_cpu<1>);
  add_reading(plugin, "org.gauge.edition", edition_cpu<2>).version(2);
}
