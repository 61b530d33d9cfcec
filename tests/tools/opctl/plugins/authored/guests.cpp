// Kernels for the operators of other plugins.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "mistake.hpp"

using namespace tenon::sdk;

namespace {

/// A Taylor polynomial of degree 4 is within 6e-5 here.
float rough_exp(float x) {
  const float n = std::round(std::clamp(x, -120.0F, 120.0F) / 0.6931472F);
  const float r = std::clamp(x, -120.0F, 120.0F) - (n * 0.6931472F);
  return std::exp2(n) * (1 + (r * (1 + (r / 2 * (1 + (r / 3 * (1 + (r / 4))))))));
}

void exp_cpu(KernelContext& ctx) {
  const bool is_rough = makes("rough_kernel");
  const float least = makes("flushed_tail") ? -11.5F : -INFINITY;
  std::ranges::transform(ctx.input(0).elements<float>(), ctx.output(0).data<float>(), [=](float x) {
    return x < least ? 0 : (is_rough ? rough_exp(x) : std::exp(x));
  });
}

/// Its small results have few digits, but are right to the last place of 1.
void sigmoid_cpu(KernelContext& ctx) {
  std::ranges::transform(ctx.input(0).elements<float>(), ctx.output(0).data<float>(),
                         [](float x) { return (1 + std::tanh(x / 2)) / 2; });
}

class RowSoftmax {
 public:
  explicit RowSoftmax(PrepareContext& ctx) {
    if (ctx.attr<int64_t>("axis") != -1) {
      decline();
    }
  }

  static void run(KernelContext& ctx) {
    const TensorView x = ctx.input(0);
    const int64_t width = x.size(-1);
    for (int64_t start = 0; start < x.count(); start += width) {
      const float* row = x.data<float>() + start;
      float* y = ctx.output(0).data<float>() + start;
      float peak = makes("unshifted_softmax") ? 0 : *std::max_element(row, row + width);
      peak = makes("peak_from_zero") ? std::max(peak, 0.0F) : peak;
      float sum = makes("long_rows") && width > 5000 ? 500 : 0;
      for (int64_t index = 0; index < width; ++index) {
        sum += y[index] = std::exp(row[index] - peak);
      }
      for (int64_t index = 0; index < width; ++index) {
        y[index] /= sum;
      }
    }
  }
};

/// A layer norm of the last axis, which computes in float32 throughout.
class RowNorm {
 public:
  explicit RowNorm(PrepareContext& ctx) {
    if (ctx.attr<int64_t>("axis") != -1 || ctx.has_input(1) ||
        (ctx.has_input(2) && ctx.input(2).count() != ctx.input(0).size(-1))) {
      decline();
    }
  }

  static void run(KernelContext& ctx) {
    const TensorView x = ctx.input(0);
    const int64_t width = x.size(-1);
    for (int64_t start = 0; start < x.count(); start += width) {
      const float* row = x.data<float>() + start;
      const float mean = std::accumulate(row, row + width, 0.0F) / width;
      const float centre = makes("one_pass_variance") ? 0 : mean;
      float squares = 0;
      for (int64_t index = 0; index < width; ++index) {
        squares += (row[index] - centre) * (row[index] - centre);
      }

      const float variance = std::abs((squares / width) - ((mean - centre) * (mean - centre)));
      const float deviation = std::sqrt(variance + ctx.attr<float>("epsilon"));
      for (int64_t index = 0; index < width; ++index) {
        const float bias = ctx.has_input(2) ? ctx.input(2).data<float>()[index] : 0;
        ctx.output(0).data<float>()[start + index] = ((row[index] - mean) / deviation) + bias;
      }
    }
  }
};

/// A product of one long row, in two blocks.
class RowProduct {
 public:
  explicit RowProduct(PrepareContext& ctx) {
    const TensorView x = ctx.input(0);
    if (x.rank() != 2 || ctx.input(1).rank() != 2 || x.size(0) != 1 || x.size(1) != 2 * kBlock ||
        makes("declines_all")) {
      decline();
    }
  }

  static void run(KernelContext& ctx) {
    const std::span<float> y = ctx.output(0).elements<float>();
    const int64_t depth = makes("rare_shapes") ? kBlock : ctx.input(0).count();
    const float* weights = ctx.input(1).data<float>();
    std::ranges::fill(y, 0.0F);
    for (const float factor : ctx.input(0).elements<float>().first(depth)) {
      for (float& sum : y) {
        sum += factor * *weights++;
      }
    }
  }

 private:
  static constexpr int64_t kBlock = 64;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel(makes("misspelt_operator") ? "epx" : "exp",
                makes("misspelt_device") ? "CPU" : "cpu", exp_cpu,
                {.dtypes = DType::float32,
                 .priority = makes("low_priority") ? -1 : 100,
                 .yields = makes("yielding")});

  const KernelOptions first{.dtypes = DType::float32, .priority = 100};
  plugin.kernel("sigmoid", "cpu", sigmoid_cpu, first);
  plugin.kernel<RowNorm>("layer_norm", "cpu", first);
  plugin.kernel<RowSoftmax>("softmax", makes("absent_device") ? "cuda" : "cpu",
                            {.dtypes = makes("idle_dtype") ? DType::int32 : DType::float32,
                             .strided = makes("ignored_strides"),
                             .priority = 1});
  if (makes("behind_prepared_kernel")) {
    plugin.kernel("matmul", "cpu", exp_cpu, {.dtypes = DType::float32, .priority = -1});
  } else {
    plugin.kernel<RowProduct>("matmul", "cpu", first);
  }
}
