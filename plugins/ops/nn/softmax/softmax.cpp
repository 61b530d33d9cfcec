#include "softmax.hpp"

#include <algorithm>
#include <cmath>
#include <numerics/precision.hpp>

namespace tenon::nn {

using namespace sdk;

namespace {

/// About as many cheap operations as one element of a softmax costs.
constexpr int64_t kSoftmaxCost = 4;

/// Threads share out columns in groups that fill whole cache lines.
constexpr int64_t kSoftmaxColumnGroup = 64;

void softmax_of_doubles(const double* x, double* y, int64_t columns, int64_t length, int64_t stride,
                        SoftmaxResult result) {
  const int64_t end = length * stride;
  for (int64_t column = 0; column < columns; ++column) {
    double maximum = x[column];
    for (int64_t place = column; place < end; place += stride) {
      maximum = std::max(maximum, x[place]);
    }

    // The powers of 1 are counted apart, so that the logarithm keeps the digits of the rest.
    long double rest = 0;
    int64_t ones = 0;
    for (int64_t place = column; place < end; place += stride) {
      y[place] = std::exp(x[place] - maximum);
      ones += y[place] == 1 ? 1 : 0;
      rest += y[place] == 1 ? 0 : y[place];
    }

    const auto sum = static_cast<double>(rest + ones);
    const double logarithm = std::log1p(static_cast<double>(rest + (ones - 1)));
    for (int64_t place = column; place < end; place += stride) {
      y[place] =
          result == SoftmaxResult::probabilities ? y[place] / sum : x[place] - maximum - logarithm;
    }
  }
}

void softmax_gradient(GradientContext& ctx) {
  const Value y = numerics::widened(ctx.output());
  const Value upstream = numerics::widened(ctx.upstream());
  ctx.set_gradient(0, y * (upstream - sum_along_axis(ctx, upstream * y)));
}

void softmax_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(0).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const Value powers = ctx.call("exp", {shifted_input(ctx)});
  ctx.set_output(0, powers / sum_along_axis(ctx, powers));
}

void softmax_cpu(KernelContext& ctx) { compute_softmax(ctx, SoftmaxResult::probabilities); }

}  // namespace

void softmax_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  ctx.set_output(0, x);
}

Value sum_along_axis(const BuildContext& ctx, Value value) {
  return ctx.call("sum", {value}, {{"axes", {ctx.attr<int64_t>("axis")}}, {"keepdims", true}});
}

Value shifted_input(const BuildContext& ctx) {
  const Value x = ctx.input(0);
  const Value axes = ctx.integers(Extents{ctx.attr<int64_t>("axis")});
  return x - ctx.call("max", {x, axes, ctx.scalar(-INFINITY, x.dtype())}, {{"keepdims", true}});
}

void compute_softmax(KernelContext& ctx, SoftmaxResult result) {
  const TensorView x = ctx.input(0);
  const TensorView y = ctx.output(0);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  const int64_t outer = x.count(0, axis);
  const int64_t length = x.size(axis);
  const int64_t inner = x.count(axis + 1, x.rank());

  if (inner == 1 && x.dtype() == DType::float32) {
    ctx.threads().parallel_for(
        outer, grain_for(length * kSoftmaxCost), [&](int64_t begin, int64_t end) {
          softmax_rows(x.data<float>() + (begin * length), y.data<float>() + (begin * length),
                       end - begin, length, result);
        });
    return;
  }

  const int64_t groups = (inner + kSoftmaxColumnGroup - 1) / kSoftmaxColumnGroup;
  const auto take_groups = [&](int64_t begin, int64_t end) {
    for (int64_t matrix = begin / groups; matrix * groups < end; ++matrix) {
      const int64_t first = std::max<int64_t>(begin - (matrix * groups), 0) * kSoftmaxColumnGroup;
      const int64_t columns =
          std::min((end - (matrix * groups)) * kSoftmaxColumnGroup, inner) - first;
      const int64_t start = (matrix * length * inner) + first;
      if (x.dtype() == DType::float32) {
        softmax_columns(x.data<float>() + start, y.data<float>() + start, columns, length, inner,
                        result);
      } else {
        softmax_of_doubles(x.data<double>() + start, y.data<double>() + start, columns, length,
                           inner, result);
      }
    }
  };
  const int64_t group_cost = length * std::min(inner, kSoftmaxColumnGroup) * kSoftmaxCost;
  ctx.threads().parallel_for(outer * groups, grain_for(group_cost), take_groups);
}

TENON_REGISTER(plugin) {
  plugin.op("softmax", softmax_shape, promote_to_float)
      .doc("Turns scores into probabilities that sum to 1 along an axis.")
      .example("[[0., 0.], [1., -inf]]", "[[0.5, 0.5], [1., 0.]]")
      .input("x")
      .output("y")
      .attr("axis", -1)
      .gradient(softmax_gradient, {"y"})
      .decompose(softmax_decomposition)
      .kernel("cpu", softmax_cpu, {.dtypes = DType::float32 | DType::float64});
}

}  // namespace tenon::nn
