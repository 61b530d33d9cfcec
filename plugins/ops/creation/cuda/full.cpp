#include <tenon/plugin.hpp>

#include "cuda/copy.hpp"

namespace tenon::creation {
namespace {

void full_cuda(sdk::KernelContext& ctx) {
  cuda::copy_tensor(cuda::Gpu(ctx), ctx.input(1), ctx.output(0));
}

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel("full", "cuda", full_cuda); }

}  // namespace tenon::creation
