#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <limits>
#include <selection/gradient.hpp>
#include <span>
#include <tenon/plugin.hpp>

#include "pacer.hpp"

namespace tenon::sort {
namespace {

using namespace sdk;

void topk_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());

  Dim k = Dim::unknown();
  if (ctx.has_rank(1) && ctx.input(1).count().is_known()) {
    require(ctx.input(1).count().is(1), "'k' must have one element");
    k = ctx.integers(1)[0];
  }
  require(!surely_less(k, 0) && !surely_less(x[axis], k),
          "'k' must lie between 0 and the size of the axis\nit is ", k, ", and the size ", x[axis]);

  ctx.set_output(0, x.with_size(axis, k));
  ctx.set_output(1, x.with_size(axis, k));
}

void topk_dtype(DTypeContext& ctx) {
  ctx.set_output(0, ctx.input(0));
  ctx.set_output(1, DType::int64);
}

void topk_gradient(GradientContext& ctx) {
  const Value x = ctx.input(0);
  const Value picked = ctx.call("take_along_axis", {selection::positions_in(x), ctx.output(1)},
                                {{"axis", ctx.attr<int64_t>("axis")}});
  ctx.set_gradient(0, selection::sum_at_positions(x, picked, ctx.upstream()));
}

/// Maps the bits of an element to an unsigned number with the same order, so that one sort serves
/// every dtype.
class Ranking {
 public:
  Ranking(DType dtype, bool largest_first)
      : sign_(kSigned.contains(dtype) || kFloats.contains(dtype)
                  ? uint64_t{1} << ((8 * element_bytes(dtype)) - 1)
                  : 0),
        infinity_(infinity_bits(dtype)),
        reversal_(largest_first ? UINT64_MAX : 0) {}

  [[nodiscard]] uint64_t key(uint64_t bits) const { return rising_key(bits) ^ reversal_; }

 private:
  static uint64_t infinity_bits(DType dtype) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    switch (dtype) {
      case DType::float16:
        return Float16(kInfinity).bits;
      case DType::bfloat16:
        return BFloat16(kInfinity).bits;
      case DType::float32:
        return std::bit_cast<uint32_t>(kInfinity);
      case DType::float64:
        return std::bit_cast<uint64_t>(double{kInfinity});
      default:
        return 0;
    }
  }

  /// Both zeros get one key, and so does every NaN.
  [[nodiscard]] uint64_t rising_key(uint64_t bits) const {
    if (infinity_ == 0) {
      return bits ^ sign_;
    }

    const uint64_t magnitude = bits & ~sign_;
    const uint64_t key = (bits & sign_) != 0 ? sign_ - magnitude : sign_ + magnitude;
    return magnitude > infinity_ ? UINT64_MAX : key;
  }

  uint64_t sign_;
  uint64_t infinity_;
  uint64_t reversal_;
};

/// The index breaks ties, which makes any sort of these a stable one.
struct Entry {
  uint64_t key;
  int64_t index;

  bool operator<(const Entry& other) const {
    return key != other.key ? key < other.key : index < other.index;
  }
};

/// Puts the `k` least entries at the front, the last of them in its final place.
void keep_least(std::span<Entry> entries, int64_t k, Pacer& pacer) {
  if (k < std::ssize(entries)) {
    std::nth_element(entries.begin(), entries.begin() + k - 1, entries.end(),
                     pacer.paced(std::less()));
  }
}

/// Each lane's candidates gather in a buffer. When that fills it is cut back to the best `k`, and
/// the worst of those turns most later elements away with one comparison.
class TopKKernel {
 public:
  explicit TopKKernel(PrepareContext& ctx)
      : ranking_(ctx.input_dtype(0), ctx.attr<bool>("largest")) {
    const TensorView x = ctx.input(0);
    const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
    length_ = x.size(axis);
    inner_ = x.count(axis + 1, x.rank());
    lane_count_ = x.count() / length_;
    k_ = ctx.output(0).size(axis);

    capacity_ = std::min(length_, (2 * k_) + kSpareEntries);
    const int64_t buffers = lane_count_ == 1 ? 1 : ctx.threads().count();
    entries_ = WorkspaceBuffer<Entry>(ctx, capacity_, buffers);
  }

  void run(KernelContext& ctx) const {
    visit_dtype<kUnsigned>(storage_dtype(ctx.input_dtype(0)), [&]<typename Bits>() {
      ctx.threads().parallel_for(lane_count_, grain_for(length_ + (kSortCost * k_)),
                                 [&](int64_t begin, int64_t end, int worker) {
                                   const std::span buffer(entries_.data(ctx, worker), capacity_);
                                   for (int64_t lane = begin; lane < end; ++lane) {
                                     run_lane<Bits>(ctx, lane, buffer);
                                   }
                                 });
    });
  }

 private:
  static constexpr int64_t kSpareEntries = 16;
  static constexpr int64_t kElementsPerLine = 16;

  /// About how many cheap operations it takes to sort one entry.
  static constexpr int64_t kSortCost = 32;

  template <typename Bits>
  void run_lane(const KernelContext& ctx, int64_t lane, std::span<Entry> buffer) const {
    const int64_t outer = lane / inner_;
    const Bits* elements = ctx.input(0).data<Bits>() + (outer * length_ * inner_) + (lane % inner_);

    // Elements that lie far apart each cost a miss of the cache, or the first touch of a page.
    const int64_t element_cost = 1 + (inner_ / kElementsPerLine);
    Pacer pacer(ctx.threads());
    int64_t count = 0;
    uint64_t threshold = 0;
    for (int64_t index = 0; index < length_; ++index) {
      pacer.step(element_cost);
      if (count == capacity_) {
        keep_least(buffer, k_, pacer);
        count = k_;
        threshold = buffer[k_ - 1].key;
      }
      const uint64_t key = ranking_.key(elements[index * inner_]);
      if (index < capacity_ || key < threshold) {
        buffer[count++] = {.key = key, .index = index};
      }
    }
    keep_least(buffer.first(count), k_, pacer);
    std::sort(buffer.begin(), buffer.begin() + k_, pacer.paced(std::less()));

    const int64_t first = (outer * k_ * inner_) + (lane % inner_);
    Bits* values = ctx.output(0).data<Bits>() + first;
    int64_t* indices = ctx.output(1).data<int64_t>() + first;
    for (int64_t place = 0; place < k_; ++place) {
      pacer.step(element_cost);
      values[place * inner_] = elements[buffer[place].index * inner_];
      indices[place * inner_] = buffer[place].index;
    }
  }

  Ranking ranking_;
  int64_t length_;
  int64_t inner_;
  int64_t lane_count_;
  int64_t k_;
  int64_t capacity_;
  WorkspaceBuffer<Entry> entries_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("topk", topk_shape, topk_dtype)
      .doc("Finds the k largest or smallest elements along an axis, in order, and their indices.")
      .example("[3., 9., 1., 9.], 3", "[9., 9., 3.], [1, 3, 0]")
      .input("x")
      .contents_input("k")
      .output("values")
      .output("indices")
      .attr("axis", -1)
      .attr("largest", true)
      .gradient(topk_gradient, {"indices"})
      .kernel<TopKKernel>("cpu");
}

}  // namespace tenon::sort
