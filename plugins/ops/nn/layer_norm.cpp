#include <cmath>
#include <numeric>
#include <tenon/plugin.hpp>

#include "layer_norm_simd.hpp"

namespace tenon::nn {

using namespace sdk;

// It stands beside the float32 loop, so that one call finds both.
static void normalize_rows(const LayerNormRows<double>& rows) {
  const auto length = static_cast<double>(rows.length);
  for (int64_t row = 0; row < rows.rows; ++row) {
    const double* x = rows.x + (row * rows.length);
    double* y = rows.y + (row * rows.length);

    const double mean = std::accumulate(x, x + rows.length, 0.0) / length;
    double squares = 0;
    for (int64_t index = 0; index < rows.length; ++index) {
      squares += (x[index] - mean) * (x[index] - mean);
    }

    const double deviation = std::sqrt((squares / length) + rows.epsilon);
    for (int64_t index = 0; index < rows.length; ++index) {
      const double scale = rows.scale == nullptr ? 1 : rows.scale[index];
      const double bias = rows.bias == nullptr ? 0 : rows.bias[index];
      y[index] = ((x[index] - mean) / deviation * scale) + bias;
    }
  }
}

namespace {

/// About as many cheap operations as one element of a layer norm costs.
constexpr int64_t kLayerNormCost = 2;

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

void layer_norm_decomposition(DecomposeContext& ctx) {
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
  const auto mean = [&](Value value) {
    return ctx.call("mean", {value}, {{"axes", Ints(axes)}, {"keepdims", true}});
  };

  const Value centred = x - mean(x);
  Value y = centred / ctx.call("sqrt", {mean(centred * centred) + ctx.attr<double>("epsilon")});
  y = ctx.input(1) ? y * ctx.input(1) : y;
  ctx.set_output(0, ctx.input(2) ? y + ctx.input(2) : y);
}

void layer_norm_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  const int64_t length = x.count(axis, x.rank());

  visit_dtype<DType::float32 | DType::float64>(x.dtype(), [&]<typename T>() {
    const auto normalize = [&](int64_t begin, int64_t end) {
      normalize_rows(LayerNormRows<T>{.x = x.data<T>() + (begin * length),
                                      .y = ctx.output(0).data<T>() + (begin * length),
                                      .rows = end - begin,
                                      .length = length,
                                      .scale = ctx.has_input(1) ? ctx.input(1).data<T>() : nullptr,
                                      .bias = ctx.has_input(2) ? ctx.input(2).data<T>() : nullptr,
                                      .epsilon = ctx.attr<T>("epsilon")});
    };
    ctx.threads().parallel_for(x.count(0, axis), grain_for(length * kLayerNormCost), normalize);
  });
}

}  // namespace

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
      .decompose(layer_norm_decomposition)
      .kernel("cpu", layer_norm_cpu, {.dtypes = DType::float32 | DType::float64});
}

}  // namespace tenon::nn
