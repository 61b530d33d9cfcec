// Operators with one bug each, for `opctl check` to find. Most are meant to double their input, and
// all but the first give their example's result.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <tenon/device.hpp>
#include <thread>

namespace {

using namespace tenon::sdk;

void twice(KernelContext& ctx) {
  std::ranges::transform(ctx.input(0).elements<float>(), ctx.output(0).data<float>(),
                         [](float x) { return 2 * x; });
}

OperatorBuilder& doubling(Plugin& plugin, const char* name, DTypeSet dtypes = DType::float32,
                          ShapeHook shape = same_shape) {
  return plugin.op(name, shape, same_dtype)
      .example("[[1., 2.], [3., 4.]]", "[[2., 4.], [6., 8.]]")
      .input("x", dtypes)
      .output("y");
}

void add_edge_bugs(Plugin& plugin) {
  doubling(plugin, "planted.wrong_example").example("[1., 2.]", "[2., 5.]").kernel("cpu", twice);

  doubling(plugin, "planted.rank_0").kernel("cpu", [](KernelContext& ctx) {
    require(ctx.input(0).size(-1) > 0, "a row is empty");
    twice(ctx);
  });

  plugin.op(
            "planted.size_0", [](ShapeContext& ctx) { ctx.set_output(0, {}); }, same_dtype)
      .example("[1., 2.]", "3.")
      .input("x", DType::float32)
      .output("total")
      .kernel("cpu", [](KernelContext& ctx) {
        const TensorView x = ctx.input(0);
        float total = x.data<float>()[0];
        for (int64_t index = 1; index < x.count(); ++index) {
          total += x.data<float>()[index];
        }
        *ctx.output(0).data<float>() = total;
      });

  doubling(plugin, "planted.size_1").kernel("cpu", [](KernelContext& ctx) {
    if (std::ranges::count(ctx.input(0).shape(), 1) == 0) {
      twice(ctx);
    }
  });

  doubling(plugin, "planted.missing_dtype", DType::float32 | DType::float16)
      .kernel("cpu", twice, {.dtypes = DType::float32});

  doubling(plugin, "planted.strides").kernel("cpu", twice, {.strided = true});

  doubling(plugin, "planted.absent_input")
      .example("[1., 2.], 0.", "[2., 4.]")
      .input("bias", DType::float32)
      .optional()
      .kernel("cpu", [](KernelContext& ctx) {
        require(ctx.input(1).dtype() == DType::float32, "the bias must be float32");
        twice(ctx);
      });

  doubling(plugin, "planted.attribute_extreme")
      .attr("block", 4)
      .kernel("cpu", [](KernelContext& ctx) {
        const auto block = ctx.attr<int64_t>("block");
        require(block != INT64_MAX, "the block's end overflows");
        twice(ctx);
      });
}

void unknown_rank_as_scalar(ShapeContext& ctx) {
  ctx.set_output(0, ctx.partial_input(0).value_or(Shape{}));
}

void symbols_off_by_one(ShapeContext& ctx) {
  Shape shape = ctx.input(0);
  for (Dim& size : shape) {
    size = size.is_known() ? size : size + 1;
  }
  ctx.set_output(0, shape);
}

void silent_on_vectors(ShapeContext& ctx) {
  if (ctx.input(0).rank() != 1) {
    same_shape(ctx);
  }
}

void add_hook_bugs(Plugin& plugin) {
  constexpr DType kSingle = DType::float32;
  doubling(plugin, "planted.unknown_rank", kSingle, unknown_rank_as_scalar).kernel("cpu", twice);
  doubling(plugin, "planted.symbolic_size", kSingle, symbols_off_by_one).kernel("cpu", twice);
  doubling(plugin, "planted.open_output", kSingle, silent_on_vectors).kernel("cpu", twice);

  plugin.op(
            "planted.no_valid_input", [](ShapeContext&) { fail("nothing will do"); }, same_dtype)
      .input("x")
      .output("y")
      .kernel("cpu", twice);
}

struct ShortWorkspace {
  static constexpr int64_t kBytes = 64;

  explicit ShortWorkspace(PrepareContext& ctx) { ctx.request_workspace(kBytes); }

  void run(KernelContext& ctx) const {
    std::memset(ctx.workspace(), 0, std::min(ctx.input(0).bytes(), 2 * kBytes));
    twice(ctx);
  }
};

void add_memory_bugs(Plugin& plugin) {
  doubling(plugin, "planted.unwritten_tail").kernel("cpu", [](KernelContext& ctx) {
    for (int64_t index = 0; index < ctx.input(0).count() / 2 * 2; ++index) {
      ctx.output(0).data<float>()[index] = 2 * ctx.input(0).data<float>()[index];
    }
  });

  doubling(plugin, "planted.overrun").kernel("cpu", [](KernelContext& ctx) {
    std::fill_n(ctx.output(0).data<float>(), (ctx.input(0).count() + 3) / 4 * 4, 0.0F);
    twice(ctx);
  });

  doubling(plugin, "planted.workspace_overrun").kernel<ShortWorkspace>("cpu");

  doubling(plugin, "planted.changed_input").kernel("cpu", [](KernelContext& ctx) {
    twice(ctx);
    std::ranges::sort(ctx.input(0).elements<uint32_t>());
  });
}

/// Is right on its first run alone, which is the only one in an eager call.
class StaleState {
 public:
  explicit StaleState(PrepareContext& /*ctx*/) {}

  void run(KernelContext& ctx) const {
    twice(ctx);
    *ctx.output(0).data<float>() += static_cast<float>(runs_++);
  }

 private:
  mutable int runs_ = 0;
};

/// Forgets that its output may be its input.
void double_in_two_passes(const TenonBlock* block) {
  const auto* x = static_cast<const float*>(block->inputs[0]);
  auto* y = static_cast<float*>(block->output);
  std::fill_n(y, block->count, 0.0F);
  for (int64_t index = 0; index < block->count; ++index) {
    y[index] += 2 * x[index];
  }
}

void double_from_start(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  ctx.threads().parallel_for(x.count(), kParallelGrain, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      ctx.output(0).data<float>()[index] = 2 * x.data<float>()[index - begin];
    }
  });
}

/// A second device, whose memory happens to be the host's.
struct Annex : Device {
  explicit Annex(DeviceContext& /*ctx*/) {}

  void* allocate(DeviceContext& /*ctx*/, uint64_t bytes) override {
    return ::operator new(bytes, std::align_val_t{TENON_ALIGNMENT});
  }

  void deallocate(DeviceContext& /*ctx*/, void* memory, uint64_t /*bytes*/) noexcept override {
    ::operator delete(memory, std::align_val_t{TENON_ALIGNMENT});
  }

  void copy(DeviceContext& /*ctx*/, CopyKind /*kind*/, void* to, const void* from,
            uint64_t bytes) override {
    std::memcpy(to, from, bytes);
  }
};

void add_disagreements(Plugin& plugin) {
  doubling(plugin, "planted.stale_state").kernel<StaleState>("cpu");
  doubling(plugin, "planted.in_place").body("cpu", double_in_two_passes);
  doubling(plugin, "planted.threads").kernel("cpu", double_from_start);

  doubling(plugin, "planted.decomposition")
      .kernel("cpu", twice)
      .decompose(
          [](DecomposeContext& ctx) { ctx.set_output(0, ctx.call("abs", {ctx.input(0) * 2})); });

  add_device<Annex>(plugin, "annex");
  doubling(plugin, "planted.device").kernel("cpu", twice).kernel("annex", [](KernelContext& ctx) {
    std::ranges::transform(ctx.input(0).elements<float>(), ctx.output(0).data<float>(),
                           [](float x) { return std::max(0.0F, 2 * x); });
  });
}

void add_gradient_bugs(Plugin& plugin) {
  doubling(plugin, "planted.gradient_shape")
      .kernel("cpu", twice)
      .gradient([](GradientContext& ctx) {
        const Value gradient = ctx.upstream() * 2;
        ctx.set_gradient(0, gradient.rank() > 0 ? gradient : ctx.call("stack", {gradient}));
      });

  doubling(plugin, "planted.gradient_value")
      .kernel("cpu", twice)
      .gradient([](GradientContext& ctx) { ctx.set_gradient(0, ctx.upstream() * 2.2); });
}

/// Does something fatal if the input has three axes or more.
template <void (*kFatality)()>
void fatal_twice(KernelContext& ctx) {
  if (ctx.input(0).rank() > 2) {
    kFatality();
  }
  twice(ctx);
}

void crash() { std::raise(SIGSEGV); }
void leave() { std::_Exit(0); }
void hang() { std::this_thread::sleep_for(std::chrono::hours(1)); }

}  // namespace

TENON_PLUGIN(planted, "1.0.0", plugin) {
  doubling(plugin, "planted.sound")
      .kernel("cpu", twice)
      .kernel("annex", twice)
      .decompose([](DecomposeContext& ctx) { ctx.set_output(0, ctx.input(0) * 2); })
      .gradient([](GradientContext& ctx) { ctx.set_gradient(0, ctx.upstream() * 2); });
  plugin.op("planted.sound_without_example", same_shape, same_dtype)
      .input("x", DType::float32)
      .output("y")
      .kernel("cpu", twice);

  add_edge_bugs(plugin);
  add_hook_bugs(plugin);
  add_memory_bugs(plugin);
  add_disagreements(plugin);
  add_gradient_bugs(plugin);
  doubling(plugin, "planted.crash").kernel("cpu", fatal_twice<crash>);
  doubling(plugin, "planted.exit").kernel("cpu", fatal_twice<leave>);
  doubling(plugin, "planted.hang").kernel("cpu", fatal_twice<hang>);
}
