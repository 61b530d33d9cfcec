#include <cmath>
#include <tenon/plugin.hpp>

using namespace tenon::sdk;

namespace {

void rms_norm_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  require(x.rank() >= 1, "'x' needs an axis to normalise");
  const Shape weight = ctx.unify_input(1, {x.at(-1)}, "'weight' needs one element per column");
  ctx.set_output(0, x.with_size(-1, weight[0]));
}

template <typename T>
void normalize_row(const T* x, const T* weight, T* y, int64_t width, double epsilon) {
  double squares = 0;
  for (int64_t column = 0; column < width; ++column) {
    squares += static_cast<double>(x[column]) * x[column];
  }

  const double scale = 1 / std::sqrt((squares / static_cast<double>(width)) + epsilon);
  for (int64_t column = 0; column < width; ++column) {
    y[column] = static_cast<T>(x[column] * scale * weight[column]);
  }
}

constexpr DTypeSet kWideFloats = DType::float32 | DType::float64;

void rms_norm_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const int64_t width = x.size(-1);
  const auto epsilon = ctx.attr<double>("epsilon");

  visit_dtype<kWideFloats>(x.dtype(), [&]<typename T>() {
    const T* weight = ctx.input(1).data<T>();
    T* y = ctx.output(0).data<T>();
    const auto normalize_rows = [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        normalize_row(x.data<T>() + (row * width), weight, y + (row * width), width, epsilon);
      }
    };
    ctx.threads().parallel_for(x.count() / width, grain_for(width), normalize_rows);
  });
}

void rms_norm_decompose(DecomposeContext& ctx) {
  const DType dtype = ctx.input(0).dtype();
  const Value x = ctx.call("cast", {ctx.input(0)}, {{"dtype", promote(dtype, DType::float32)}});
  const Value mean_square = ctx.call("mean", {x * x}, {{"axes", {-1}}, {"keepdims", true}});
  const Value root = ctx.call("sqrt", {mean_square + ctx.attr<double>("epsilon")});
  ctx.set_output(0, ctx.call("cast", {x / root * ctx.input(1)}, {{"dtype", dtype}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("acme.rms_norm", rms_norm_shape, promote_inputs)
      .doc("Divides each row by its root mean square, and scales each column by a weight.")
      .example("[[1., 5.]], [2., 4.], epsilon=3.", "[[0.5, 5.]]")
      .input("x", kFloats)
      .input("weight", kFloats)
      .output("normalized")
      .attr("epsilon", 1e-6)
      .range(1e-12, 1e6)
      .decompose(rms_norm_decompose)
      .kernel("cpu", rms_norm_cpu, {.dtypes = kWideFloats});
}
