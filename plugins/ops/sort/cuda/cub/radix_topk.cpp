#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tenon/plugin.hpp>

#include "cuda/cub_call.hpp"
#include "radix_topk_source.hpp"
#include "sort_key.hpp"
#include "sort_key_source.hpp"
#include "sort_pairs.hpp"

namespace tenon::sort {
namespace {

using namespace sdk;

auto sorting(Pairs& pairs) {
  return [&pairs](void* scratch, size_t& bytes, cudaStream_t stream) {
    return sort_pairs(scratch, bytes, pairs, stream);
  };
}

/// Sorts long lanes with CUB, one after the other.
class RadixTopKKernel {
 public:
  explicit RadixTopKKernel(PrepareContext& ctx)
      : mapping_(key_mapping(ctx.input_dtype(0), ctx.attr<bool>("largest"))),
        bits_(storage_dtype(ctx.input_dtype(0))),
        key_(bits_ == DType::uint64 ? DType::uint64 : DType::uint32) {
    const TensorView x = ctx.input(0);
    const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
    outer_ = x.count(0, axis);
    length_ = x.size(axis);
    inner_ = x.count(axis + 1, x.rank());
    k_ = ctx.output(0).size(axis);
    if (k_ < kLeastKept || length_ > INT32_MAX) {
      decline();
    }

    Pairs pairs = sized_pairs();
    scratch_bytes_ = cuda::cub_scratch_bytes(ctx, sorting(pairs));
    for (size_t side = 0; side < orders_.size(); ++side) {
      orders_[side] = WorkspaceBuffer<uint32_t>(ctx, length_);
      keys_[side] = WorkspaceBuffer<>(ctx, length_ * element_bytes(key_));
    }
    scratch_ = WorkspaceBuffer<>(ctx, static_cast<int64_t>(scratch_bytes_));
  }

  void run(KernelContext& ctx) const {
    const cuda::Gpu gpu(ctx);
    for (int64_t outer = 0; outer < outer_; ++outer) {
      for (int64_t column = 0; column < inner_; ++column) {
        sort_lane(ctx, gpu, (outer * length_ * inner_) + column, (outer * k_ * inner_) + column);
      }
    }
  }

 private:
  /// A shorter lane would not fill a GPU, and the merge sort drops early what `k` leaves out.
  static constexpr int64_t kLeastKept = int64_t{1} << 19;

  [[nodiscard]] Pairs sized_pairs() const {
    return {.count = static_cast<int32_t>(length_),
            .key_bits = static_cast<int>(8 * element_bytes(bits_))};
  }

  [[nodiscard]] Pairs pairs_in_workspace(const KernelContext& ctx) const {
    Pairs pairs = sized_pairs();
    pairs.order = orders_[0].data(ctx);
    pairs.spare_order = orders_[1].data(ctx);
    pairs.keys = keys_[0].data(ctx);
    pairs.spare_keys = keys_[1].data(ctx);
    return pairs;
  }

  /// The lane starts at element `from` of the input, and at element `to` of the outputs.
  void sort_lane(const KernelContext& ctx, const cuda::Gpu& gpu, int64_t from, int64_t to) const {
    static const std::string source =
        std::string(cuda::sources::sort_key) + cuda::sources::radix_topk;
    const auto address = [](const TensorView& tensor, int64_t offset) {
      return static_cast<std::byte*>(tensor.data()) + (offset * element_bytes(tensor.dtype()));
    };

    const std::byte* lane = address(ctx.input(0), from);
    Pairs pairs = pairs_in_workspace(ctx);
    gpu.launch(gpu.kernel(source.c_str(), "make_pairs", bits_, key_), cuda::grid_for(length_), lane,
               inner_, length_, mapping_, pairs.keys, pairs.order);
    cuda::enqueue_cub(gpu, scratch_.data(ctx), scratch_bytes_, sorting(pairs));
    gpu.launch(gpu.kernel(source.c_str(), "write_first", bits_), cuda::grid_for(k_), lane, inner_,
               k_, pairs.order, address(ctx.output(0), to), address(ctx.output(1), to));
  }

  KeyMapping mapping_;
  DType bits_;
  DType key_;
  int64_t outer_;
  int64_t length_;
  int64_t inner_;
  int64_t k_;
  size_t scratch_bytes_;
  std::array<WorkspaceBuffer<uint32_t>, 2> orders_;
  std::array<WorkspaceBuffer<>, 2> keys_;
  WorkspaceBuffer<> scratch_;
};

}  // namespace

TENON_REGISTER(plugin) { plugin.kernel<RadixTopKKernel>("topk", "cuda", {.priority = 1}); }

}  // namespace tenon::sort
