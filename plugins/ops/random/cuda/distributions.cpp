#include <cstdint>
#include <string>
#include <tenon/plugin.hpp>

#include "cuda/gpu.hpp"
#include "distributions_source.hpp"
#include "generator_source.hpp"

namespace tenon::random {
namespace {

using namespace sdk;

/// `pair_for` is a function of generator.hpp, which takes the attributes `first` and `second`.
template <typename Parameter>
void draw(const KernelContext& ctx, const std::string& pair_for, const char* first,
          const char* second) {
  static const std::string source =
      std::string(cuda::sources::generator) + cuda::sources::distributions;

  const TensorView drawn = ctx.output(0);
  const cuda::Gpu gpu(ctx);
  gpu.launch(gpu.kernel(source.c_str(), "draw", drawn.dtype(), dtype_of<Parameter>(),
                        "tenon::random::" + pair_for),
             cuda::grid_for(cuda::ceil_divide(drawn.count(), 2)), drawn.data(), drawn.count(),
             ctx.input(1).data(), ctx.input(2).data(), ctx.attr<Parameter>(first),
             ctx.attr<Parameter>(second));
}

std::string for_output(const KernelContext& ctx, const char* function) {
  return to_text(function, '<', cuda::type_name(ctx.output(0).dtype()), '>');
}

void uniform_cuda(KernelContext& ctx) {
  draw<double>(ctx, for_output(ctx, "uniform_pair"), "low", "high");
}

void normal_cuda(KernelContext& ctx) {
  draw<double>(ctx, for_output(ctx, "normal_pair"), "mean", "deviation");
}

void integers_cuda(KernelContext& ctx) { draw<int64_t>(ctx, "integer_pair", "low", "high"); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("random_uniform", "cuda", uniform_cuda);
  plugin.kernel("random_normal", "cuda", normal_cuda);
  plugin.kernel("random_integers", "cuda", integers_cuda);
}

}  // namespace tenon::random
