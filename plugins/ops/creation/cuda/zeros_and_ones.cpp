// These decompose to `full`, but that would first send the one element to the GPU.

#include <cstdint>
#include <tenon/plugin.hpp>

#include "cuda/copy.hpp"
#include "sequence.hpp"

namespace tenon::creation {
namespace {

void zeros_cuda(sdk::KernelContext& ctx) { cuda::fill_with_zeros(cuda::Gpu(ctx), ctx.output(0)); }

void ones_cuda(sdk::KernelContext& ctx) { write_sequence<uint64_t>(ctx, 1, 0); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("zeros", "cuda", zeros_cuda);
  plugin.kernel("zeros_like", "cuda", zeros_cuda);
  plugin.kernel("ones", "cuda", ones_cuda);
  plugin.kernel("ones_like", "cuda", ones_cuda);
}

}  // namespace tenon::creation
