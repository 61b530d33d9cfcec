// Kernels for the operators of other plugins.
#include <algorithm>
#include <cmath>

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
  std::ranges::transform(ctx.input(0).elements<float>(), ctx.output(0).data<float>(),
                         [is_rough](float x) { return is_rough ? rough_exp(x) : std::exp(x); });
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
      const float peak = makes("unshifted_softmax") ? 0 : *std::max_element(row, row + width);
      float sum = 0;
      for (int64_t index = 0; index < width; ++index) {
        sum += y[index] = std::exp(row[index] - peak);
      }
      for (int64_t index = 0; index < width; ++index) {
        y[index] /= sum;
      }
    }
  }
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel(makes("misspelt_operator") ? "epx" : "exp",
                makes("misspelt_device") ? "CPU" : "cpu", exp_cpu,
                {.dtypes = DType::float32,
                 .priority = makes("low_priority") ? -1 : 100,
                 .yields = makes("yielding")});
  plugin.kernel<RowSoftmax>("softmax", "cpu", {.dtypes = DType::float32, .priority = 1});
  if (makes("behind_prepared_kernel")) {
    plugin.kernel("matmul", "cpu", exp_cpu, {.dtypes = DType::float32, .priority = -1});
  }
}
