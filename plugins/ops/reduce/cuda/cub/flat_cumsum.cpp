#include <cstddef>
#include <cstdint>
#include <tenon/plugin.hpp>

#include "cuda/cub_call.hpp"
#include "running_sums.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

auto summing(const void* words, void* totals, int64_t count) {
  return [=](void* scratch, size_t& bytes, cudaStream_t stream) {
    return running_sums(scratch, bytes, static_cast<const uint64_t*>(words),
                        static_cast<uint64_t*>(totals), count, stream);
  };
}

/// Accumulates one long lane with CUB.
class FlatCumsumKernel {
 public:
  explicit FlatCumsumKernel(PrepareContext& ctx) {
    const TensorView x = ctx.input(0);
    const int64_t length = x.size(normalize_axis(ctx.attr<int64_t>("axis"), x.rank()));
    if (length < kLeastLength || length != x.count()) {
      decline();
    }

    scratch_bytes_ = cuda::cub_scratch_bytes(ctx, summing(nullptr, nullptr, length));
    ctx.request_workspace(static_cast<int64_t>(scratch_bytes_));
  }

  void run(KernelContext& ctx) const {
    const TensorView x = ctx.input(0);
    cuda::enqueue_cub(cuda::Gpu(ctx), ctx.workspace(), scratch_bytes_,
                      summing(x.data(), ctx.output(0).data(), x.count()));
  }

 private:
  /// A shorter lane would not fill a GPU.
  static constexpr int64_t kLeastLength = int64_t{1} << 19;

  size_t scratch_bytes_;
};

}  // namespace

// Every integer arrives in 64 bits. Floats are left out, as CUB groups its additions differently
// from run to run.
TENON_REGISTER(plugin) {
  plugin.kernel<FlatCumsumKernel>("cumsum", "cuda",
                                  {.dtypes = DType::int64 | DType::uint64, .priority = 1});
}

}  // namespace tenon::reduce
