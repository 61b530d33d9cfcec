// Operators that show what the core does with them. They log each thing that a test counts.

#include <tenon/plugin.hpp>

using namespace tenon::sdk;

namespace {

void dense_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const auto units = ctx.attr<int64_t>("units");
  ctx.unify_input(1, {units, x.at(-1)}, "the weight must fit the data");
  ctx.set_output(0, x.with_size(-1, units));
}

/// Multiplies by a scalar, which it packs if that is constant.
class Scale {
 public:
  explicit Scale(PrepareContext& ctx) {
    if (!ctx.is_constant(1)) {
      decline();
    }
    factor_ = static_cast<const float*>(
        ctx.pack(1, "probe", sizeof(float), [&](const TensorView& factor, void* packed) {
          ctx.log(LogLevel::info, "packed");
          *static_cast<float*>(packed) = factor.data<float>()[0];
        }));
    ctx.request_workspace(ctx.input(0).count() * static_cast<int64_t>(sizeof(float)));
  }

  void run(KernelContext& ctx) const {
    ctx.log(LogLevel::info, "scaled");
    const auto x = ctx.input(0).elements<float>();
    for (size_t index = 0; index < x.size(); ++index) {
      ctx.workspace<float>()[index] = x[index] * *factor_;
    }
    for (size_t index = 0; index < x.size(); ++index) {
      ctx.output(0).data<float>()[index] = ctx.workspace<float>()[index];
    }
  }

 private:
  const float* factor_ = nullptr;
};

void scale_by_multiplying(DecomposeContext& ctx) {
  const Value first = ctx.call("reshape", {ctx.input(1)}, {{"shape", {-1}}});
  ctx.set_output(0, ctx.input(0) * ctx.call("take", {first, ctx.scalar(0, DType::int64)}));
}

void tick(KernelContext& ctx) {
  ctx.log(LogLevel::info, "tick");
  copy_tensor(ctx.input(0), ctx.output(0));
}

void fill_shape(ShapeContext& ctx) { ctx.set_output(0, ctx.attr<Shape>("shape")); }

void fill(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.call("ones", {}, {{"shape", Ints(ctx.output().shape().extents())}}));
}

OperatorBuilder& unary(Plugin& plugin, const char* name, ShapeHook shape = same_shape) {
  return plugin.op(name, shape, same_dtype).input("x").output("y");
}

void add_faulty_operators(Plugin& plugin) {
  unary(plugin, "probe.endless").decompose([](DecomposeContext& ctx) {
    ctx.set_output(0, ctx.call("probe.endless", ctx.inputs()));
  });
  unary(plugin, "probe.open", [](ShapeContext& ctx) {
    ctx.set_output(0, {Dim::unknown()});
  }).kernel("cpu", tick);
  unary(plugin, "probe.misshapen").decompose([](DecomposeContext& ctx) {
    ctx.set_output(0, ctx.call("sum", ctx.inputs()));
  });
  unary(plugin, "probe.stray").view([](ViewContext& ctx) {
    ctx.set_view(0, ctx.input(0).strides(), 1);
  });
  unary(plugin, "probe.forgetful").kernel("cpu", tick).gradient([](GradientContext& ctx) {
    ctx.set_gradient(0, ctx.upstream() * ctx.input(0));
  });
}

}  // namespace

TENON_PLUGIN(probe, "1.0.0", plugin) {
  plugin.op("probe.dense", dense_shape, same_dtype)
      .input("x")
      .input("weight")
      .output("y")
      .required_attr<int64_t>("units")
      .range(1);
  plugin
      .op(
          "probe.same", [](ShapeContext& ctx) { ctx.set_output(0, ctx.unify_inputs()); },
          same_dtype)
      .input("x")
      .input("y")
      .output("sum")
      .decompose([](DecomposeContext& ctx) { ctx.set_output(0, ctx.input(0) + ctx.input(1)); });
  plugin.op("probe.fill", fill_shape, [](DTypeContext& ctx) { ctx.set_outputs(DType::float32); })
      .output("ones")
      .required_attr<Shape>("shape")
      .decompose(fill);
  plugin.op("probe.scale", same_shape, same_dtype)
      .input("x", DType::float32)
      .input("factor", DType::float32)
      .output("y")
      .kernel<Scale>("cpu")
      .decompose(scale_by_multiplying);
  unary(plugin, "probe.tick").side_effects().kernel("cpu", tick);
  unary(plugin, "probe.pure").kernel("cpu", tick);
  unary(plugin, "probe.twice").kernel("cpu", [](KernelContext& ctx) {
    ctx.log(LogLevel::info, "doubled");
    for (int64_t index = 0; index < ctx.input(0).count(); ++index) {
      ctx.output(0).data<float>()[index] = 2 * ctx.input(0).data<float>()[index];
    }
  });
  plugin.rewrite("twice_as_sum", "probe.twice",
                 [](RewriteContext& ctx) { ctx.set_output(0, ctx.input(0) + ctx.input(0)); });
  add_faulty_operators(plugin);
}
