#include "layer_norm.hpp"

#include <numerics/norms.hpp>

#include "layer_norm_simd.hpp"

namespace tenon::nn {

using namespace sdk;

void layer_norm_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());

  Shape features = x.slice(axis, x.rank());
  if (ctx.has_input(1)) {
    features = ctx.unify_input(1, features, "'scale' must have the shape of the normalised axes");
  }
  if (ctx.has_input(2)) {
    features = ctx.unify_input(2, features, "'bias' must have the shape of the normalised axes");
  }

  Shape y = x.slice(0, axis);
  y.append(features);
  ctx.set_output(0, y);
}

void decompose_layer_norm(DecomposeContext& ctx, Centering centering) {
  const Value x = ctx.input(0);
  if (kHalves.contains(x.dtype())) {
    compute_in_float32(ctx);
    return;
  }

  Extents axes;
  for (int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank()); axis < x.rank();
       ++axis) {
    axes.push_back(axis);
  }

  Value y = numerics::standardize(x, ctx.integers(axes), ctx.attr<double>("epsilon"),
                                  centering == Centering::on_mean)
                .values;
  y = ctx.input(1) ? y * ctx.input(1) : y;
  ctx.set_output(0, ctx.input(2) ? y + ctx.input(2) : y);
}

void run_layer_norm(KernelContext& ctx, Centering centering) {
  // About as many cheap operations as one element costs.
  constexpr int64_t kLayerNormCost = 2;

  const TensorView x = ctx.input(0);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  const int64_t length = x.count(axis, x.rank());

  visit_dtype<DType::float32 | DType::float64>(x.dtype(), [&]<typename T>() {
    const T* first = x.data<T>();
    T* y = ctx.output(0).data<T>();
    const NormGroup<T> shared{.x = nullptr,
                              .y = nullptr,
                              .length = length,
                              .epsilon = ctx.attr<double>("epsilon"),
                              .centered = centering == Centering::on_mean,
                              .scale = ctx.has_input(1) ? ctx.input(1).data<T>() : nullptr,
                              .bias = ctx.has_input(2) ? ctx.input(2).data<T>() : nullptr};

    const auto normalize_rows = [&](int64_t begin, int64_t end) {
      NormGroup<T> group = shared;
      for (int64_t row = begin; row < end; ++row) {
        group.x = first + (row * length);
        group.y = y + (row * length);
        normalize(group);
      }
    };
    ctx.threads().parallel_for(x.count(0, axis), grain_for(length * kLayerNormCost),
                               normalize_rows);
  });
}

TENON_REGISTER(plugin) {
  plugin.op("layer_norm", layer_norm_shape, promote_to_float)
      .doc("Brings the axes from `axis` on to mean 0 and variance 1, then scales and shifts them.")
      .example("[[1., 3.], [8., 0.]], [2., 2.], [0., 1.], epsilon=0.", "[[-2., 3.], [2., -1.]]")
      .input("x")
      .input("scale")
      .optional()
      .input("bias")
      .optional()
      .output("y")
      .reuses("x")
      .attr("axis", -1)
      .attr("epsilon", 1e-5)
      .range(0)
      .decompose([](DecomposeContext& ctx) { decompose_layer_norm(ctx, Centering::on_mean); })
      .kernel("cpu", [](KernelContext& ctx) { run_layer_norm(ctx, Centering::on_mean); },
              {.dtypes = DType::float32 | DType::float64});
}

}  // namespace tenon::nn
