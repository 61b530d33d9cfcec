// Operators that pass their input on, and show a test what the host does around them.

#include <chrono>
#include <stdexcept>
#include <string_view>
#include <tenon/plugin.hpp>
#include <thread>

using namespace tenon::sdk;

namespace {

void pass_on(KernelContext& ctx) { copy_tensor(ctx.input(0), ctx.output(0)); }

/// Throws if the attribute `where` names this place.
void trip(const Attributes& attributes, std::string_view place) {
  if (attributes.attr<std::string_view>("where") != place) {
    return;
  }

  const auto what = attributes.attr<std::string_view>("what");
  if (what == "bad_alloc") {
    throw std::bad_alloc();
  }
  if (what == "integer") {
    throw 7;  // NOLINT(bugprone-std-exception-baseclass)
  }
  throw std::logic_error(to_text("tripped in ", place));
}

void throwing_shape(ShapeContext& ctx) {
  trip(ctx, "shape");
  same_shape(ctx);
}

void throwing_dtype(DTypeContext& ctx) {
  trip(ctx, "dtype");
  same_dtype(ctx);
}

struct ThrowingKernel {
  explicit ThrowingKernel(PrepareContext& ctx) { trip(ctx, "prepare"); }

  static void run(KernelContext& ctx) {
    trip(ctx, "kernel");
    ctx.threads().parallel_for(64, 1,
                               [&](int64_t /*begin*/, int64_t /*end*/) { trip(ctx, "task"); });
    pass_on(ctx);
  }
};

struct AnnouncingKernel {
  explicit AnnouncingKernel(PrepareContext& ctx) { ctx.log(LogLevel::info, "probe: prepared"); }

  static void run(KernelContext& ctx) { pass_on(ctx); }
};

/// Runs until it is cancelled, or for a minute.
void spin(KernelContext& ctx) {
  ctx.log(LogLevel::info, "probe: spinning");
  for (int turn = 0; turn < 60'000; ++turn) {
    ctx.check_cancelled();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  throw std::logic_error("the kernel was never cancelled");
}

}  // namespace

TENON_PLUGIN(probe, "1.0.0", plugin) {
  const auto op = [&](const char* name, ShapeHook shape, DTypeHook dtype) -> OperatorBuilder& {
    return plugin.op(name, shape, dtype).input("x").output("same");
  };
  op("probe.throw", throwing_shape, throwing_dtype)
      .attr("where", "nowhere")
      .attr("what", "logic_error")
      .kernel<ThrowingKernel>("cpu");
  op("probe.announce", same_shape, same_dtype).kernel<AnnouncingKernel>("cpu");
  op("probe.spin", same_shape, same_dtype).kernel("cpu", spin);
  op("probe.no_kernel", same_shape, same_dtype);

  if (plugin.context().option("probe.throw_on_entry")) {
    throw std::logic_error("tripped in the entry point");
  }
}
