#include <cstdint>
#include <tenon/plugin.hpp>

#include "sequence.hpp"

namespace tenon::creation {
namespace {

using namespace sdk;

void arange_cuda(KernelContext& ctx) {
  const TensorView start = ctx.input(0);
  const TensorView step = ctx.input(2);
  if (kFloats.contains(start.dtype())) {
    write_sequence(ctx, start.item<double>(), step.item<double>());
  } else {
    write_sequence(ctx, start.item<uint64_t>(), step.item<uint64_t>());
  }
}

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel("arange", "cuda", arange_cuda, {.dtypes = kNumbers}); }

}  // namespace tenon::creation
