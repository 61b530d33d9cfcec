// The one piece of state that an imported model has: how often each random node has drawn.

#include "foreign/draw_counter.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <random>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

int64_t count_draw(int64_t stream) {
  static std::mutex mutex;
  static std::map<int64_t, int64_t> counts;

  const std::scoped_lock lock(mutex);
  return counts[stream]++;
}

/// No generator is kept, as a forked process would repeat its parent's.
int64_t unforeseeable_number() {
  std::random_device device;
  return std::uniform_int_distribution<int64_t>()(device);
}

void draw_counter_shape(ShapeContext& ctx) { ctx.set_output(0, Shape{}); }

void draw_counter_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

void draw_counter_cpu(KernelContext& ctx) {
  const bool repeats = ctx.attr<bool>("seeded") || ctx.option("repeat_draws") == "true";
  *ctx.output(0).data<int64_t>() =
      repeats ? count_draw(ctx.attr<int64_t>("stream")) : unforeseeable_number();
}

}  // namespace

int64_t new_draw_stream() {
  static std::atomic<int64_t> streams = 0;
  return ++streams;
}

TENON_REGISTER(plugin) {
  plugin.op("onnx.draw_counter", draw_counter_shape, draw_counter_dtype)
      .doc(
          "Gives a random operator its counter: how many calls of this `stream` came before, or "
          "unless it is `seeded` a number that no call can foresee.")
      .example("stream=0", "0")
      .output("counter")
      .required_attr<int64_t>("stream")
      .attr("seeded", true)
      .side_effects()
      .on_host()
      .kernel("cpu", draw_counter_cpu);
}

}  // namespace tenon::onnx_format
