// What every normalisation by a mean and a variance is made of.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numerics/precision.hpp>
#include <numerics/scaling.hpp>
#include <tenon/plugin.hpp>

#include "layer_norm_simd.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

enum StandardizeOutput : int { kStandardized, kMean, kVariance, kInverseDeviation };

void standardize_shape(ShapeContext& ctx) {
  const auto set_statistics = [&](const Shape& shape) {
    for (const int output : {kMean, kVariance, kInverseDeviation}) {
      ctx.set_output(output, shape);
    }
  };

  Shape shape = ctx.input(0);
  ctx.set_output(kStandardized, shape);
  set_statistics(Shape::filled(shape.rank(), Dim::unknown()));

  require(ctx.input(1).rank() <= 1, "'axes' must be a number or a vector");
  AxisSet axes;
  for (const Dim axis : ctx.integers(1)) {
    axes.insert(axis.value(), shape.rank());
    shape = shape.with_size(axis.value(), 1);
  }
  set_statistics(shape);
}

Value group_mean(const BuildContext& ctx, Value value) {
  return ctx.call("mean", {value, ctx.input(1)}, {{"keepdims", true}});
}

/// The deviations are halved so that they cannot overflow, freed of the mean's rounding error, and
/// divided by their peak before they are squared.
void standardize_decomposition(DecomposeContext& ctx) {
  using namespace numerics;
  const Value x = ctx.input(0);
  if (kHalves.contains(x.dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const bool centered = ctx.attr<bool>("centered");
  const double unit = centered ? 0.5 : 1;
  const Value mean = centered ? group_mean(ctx, x) : Value();
  Value deviations = x;
  if (centered) {
    deviations = (x * unit) - (mean * unit);
    deviations = deviations - group_mean(ctx, deviations);
  }

  const double least = unit * std::sqrt(ctx.attr<double>("epsilon"));
  const Value peak = clipped(peak_of(deviations, ctx.input(1)), std::max(least, least_normal(x)),
                             greatest_finite(x));
  const Value ratios = deviations / peak;
  const Value mean_square = group_mean(ctx, ctx.call("square", {ratios}));
  const Value root = ctx.call("sqrt", {mean_square + ctx.call("square", {least / peak})});

  ctx.set_output(kStandardized, ratios / root);
  ctx.set_output(kMean, centered ? mean : ctx.call("zeros_like", {peak}));
  ctx.set_output(kVariance, mean_square * peak * peak / (unit * unit));
  ctx.set_output(kInverseDeviation, unit / root / peak);
}

/// Within a group, each output's share is linear in the standardized values.
void standardize_gradient(GradientContext& ctx) {
  using namespace numerics;
  const Value y = widened(ctx.output(kStandardized));
  const Value inverse = widened(ctx.output(kInverseDeviation));
  const auto upstream = [&](int output) { return widened(ctx.upstream(output)); };
  const Value sizes =
      ctx.call("take", {ctx.call("shape", {y}), in_dtype(ctx.input(1), DType::int64)});
  const Value count = in_dtype(ctx.call("prod", {sizes}), y.dtype());

  const Value direct = upstream(kStandardized);
  const Value along = group_mean(ctx, direct * y) + (upstream(kInverseDeviation) * inverse / count);
  const Value slope = (2 * upstream(kVariance) / inverse / count) - (along * inverse);
  if (!ctx.attr<bool>("centered")) {
    ctx.set_gradient(0, (direct * inverse) + (y * slope));
    return;
  }
  ctx.set_gradient(
      0, ((direct - group_mean(ctx, direct)) * inverse) + (y * slope) + (upstream(kMean) / count));
}

/// Takes an input that is (rows, groups, length), with the groups on the axes that are kept.
class StandardizeKernel {
 public:
  explicit StandardizeKernel(PrepareContext& ctx) {
    const TensorView x = ctx.input(0);
    const TensorView statistics = ctx.output(kMean);
    for (int64_t axis = x.rank() - 1; axis >= 0; --axis) {
      if (statistics.size(axis) == 1) {
        (groups_ == 1 ? length_ : rows_) *= x.size(axis);
      } else if (rows_ == 1) {
        groups_ *= x.size(axis);
      } else {
        decline();
      }
    }

    // Columns are quicker in the decomposition, whose vectors run across the groups.
    if (x.count() == 0 || (length_ == 1 && rows_ > 1)) {
      decline();
    }
  }

  void run(KernelContext& ctx) const {
    visit_dtype<DType::float32 | DType::float64>(ctx.input_dtype(0), [&]<typename T>() {
      const auto epsilon = ctx.attr<double>("epsilon");
      const bool centered = ctx.attr<bool>("centered");
      const auto normalize_groups = [&](int64_t begin, int64_t end) {
        for (int64_t group = begin; group < end; ++group) {
          const Moments moments =
              normalize(NormGroup<T>{.x = ctx.input(0).data<T>() + (group * length_),
                                     .y = ctx.output(kStandardized).data<T>() + (group * length_),
                                     .length = length_,
                                     .epsilon = epsilon,
                                     .rows = rows_,
                                     .pitch = groups_ * length_,
                                     .centered = centered});
          ctx.output(kMean).data<T>()[group] = static_cast<T>(moments.mean);
          ctx.output(kVariance).data<T>()[group] = static_cast<T>(moments.variance);
          ctx.output(kInverseDeviation).data<T>()[group] =
              static_cast<T>(moments.inverse_deviation);
        }
      };
      ctx.threads().parallel_for(groups_, grain_for(2 * rows_ * length_), normalize_groups);
    });
  }

 private:
  int64_t rows_ = 1;
  int64_t groups_ = 1;
  int64_t length_ = 1;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("standardize", standardize_shape, same_dtype)
      .doc(
          "Gives (x - mean) / sqrt(variance + epsilon) along the given axes, and those statistics; "
          "unless it is centered, the mean counts as 0.")
      .example("[[1., 5.]], [1], epsilon=0.", "[[-1., 1.]], [[3.]], [[4.]], [[0.5]]")
      .input("x", kFloats)
      .contents_input("axes")
      .output("standardized")
      .output("mean")
      .output("variance")
      .output("inverse_deviation")
      .attr("epsilon", 1e-5)
      .range(0)
      .attr("centered", true)
      .gradient(standardize_gradient, {"axes", "standardized", "inverse_deviation"})
      .decompose(standardize_decomposition)
      .kernel<StandardizeKernel>("cpu", {.dtypes = DType::float32 | DType::float64});
}

}  // namespace tenon::nn
