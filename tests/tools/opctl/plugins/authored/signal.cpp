// A taper whose weights are cached, a mean over blocks, and the peak of the running sum of each
// run.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <functional>
#include <map>
#include <mutex>
#include <numeric>
#include <vector>

#include "mistake.hpp"

using namespace tenon::sdk;

namespace {

void fill_fading(std::vector<float>& weights, int64_t count, double rate) {
  weights.resize(count);
  for (int64_t index = 0; index < count; ++index) {
    weights[index] = std::exp(-rate * (index + 1) / count);
  }
}

/// The weights are kept for the whole process. An entry is claimed under the lock.
const float* cached_fading(int64_t count, double rate) {
  static std::mutex mutex;
  static std::map<std::pair<int64_t, double>, std::vector<float>> cache;

  std::unique_lock lock(mutex);
  const auto [entry, is_new] = cache.try_emplace({count, makes("cache_key") ? 0 : rate}, count);
  if (makes("unlocked_cache")) {
    lock.unlock();
  }
  if (is_new) {
    fill_fading(entry->second, count, rate);
  }
  return entry->second.data();
}

class Fade {
 public:
  explicit Fade(PrepareContext& ctx) : own_weights_(ctx.input(0).count()) {}

  void run(KernelContext& ctx) const {
    const std::span<float> x = ctx.input(0).elements<float>();
    const auto rate = ctx.attr<double>("rate");
    const bool is_lazy = makes("lazy_member");
    if (is_lazy && !has_weights_.exchange(true)) {
      fill_fading(own_weights_, std::ssize(x), rate);
    }
    const float* weights = is_lazy ? own_weights_.data() : cached_fading(std::ssize(x), rate);
    std::transform(x.begin(), x.end(), weights, ctx.output(0).data<float>(), std::multiplies());
  }

 private:
  mutable std::atomic<bool> has_weights_ = false;
  mutable std::vector<float> own_weights_;
};

constexpr int64_t kBlockLength = 4;

void block_mean_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  require(x.rank() == 1, "it takes a vector");
  ctx.set_output(0, {floor_divide(x[0], kBlockLength)});
}

/// Its loop is over the outputs, so only a very long input splits it.
class BlockMean {
 public:
  explicit BlockMean(PrepareContext& ctx) : sums_(ctx, kBatch, ctx.threads().count()) {}

  void run(KernelContext& ctx) const {
    const float* x = ctx.input(0).data<float>();
    float* y = ctx.output(0).data<float>();
    const auto average = [&](int64_t begin, int64_t end, int worker) {
      float* sums = sums_.data(ctx, makes("coarse_grain") ? 0 : worker);
      for (int64_t start = begin; start < end; start += kBatch) {
        const int64_t count = std::min(kBatch, end - start);
        for (int64_t index = 0; index < count; ++index) {
          const float* block = x + ((start + index) * kBlockLength);
          sums[index] = std::accumulate(block, block + kBlockLength, 0.0F);
        }
        std::transform(sums, sums + count, y + start, [](float sum) { return sum / kBlockLength; });
      }
    };
    ctx.threads().parallel_for(ctx.output(0).count(), grain_for(1), average);
  }

 private:
  static constexpr int64_t kBatch = 256;

  WorkspaceBuffer<float> sums_;
};

void run_peaks_shape(ShapeContext& ctx) {
  require(ctx.input(0).rank() == 1 && ctx.input(1).rank() == 1, "it takes vectors");
  ctx.set_output(0, {max(ctx.input(1)[0] - 1, 0)});
}

void run_peaks_cpu(KernelContext& ctx) {
  const std::span<float> x = ctx.input(0).elements<float>();
  const std::span<int64_t> edges = ctx.input(1).elements<int64_t>();
  require(!edges.empty() && edges.front() == 0 && edges.back() == std::ssize(x) &&
              std::ranges::is_sorted(edges),
          "the edges must rise from 0 to the length");

  std::vector<float> shared(x.size());
  ctx.threads().parallel_for(std::ssize(edges) - 1, 1, [&](int64_t begin, int64_t end) {
    for (int64_t run = begin; run < end; ++run) {
      const std::span<float> part = x.subspan(edges[run], edges[run + 1] - edges[run]);
      float* sums = shared.data() + (makes("shared_between_runs") ? 0 : edges[run]);
      std::partial_sum(part.begin(), part.end(), sums);
      ctx.output(0).data<float>()[run] =
          part.empty() ? 0 : *std::max_element(sums, sums + part.size());
    }
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("authored.fade", same_shape, same_dtype)
      .example("[2., 3.], rate=0.", "[2., 3.]")
      .input("x", DType::float32)
      .output("y")
      .attr("rate", 1.0)
      .range(0, 10)
      .kernel<Fade>("cpu");

  plugin.op("authored.block_mean", block_mean_shape, same_dtype)
      .example("[1., 2., 3., 6.]", "[3.]")
      .input("x", DType::float32)
      .output("y")
      .kernel<BlockMean>("cpu");

  plugin.op("authored.run_peaks", run_peaks_shape, same_dtype)
      .example("[1., 2., 4.], [0, 2, 3]", "[3., 4.]")
      .input("x", DType::float32)
      .input("edges", DType::int64)
      .output("peaks")
      .kernel("cpu", run_peaks_cpu);
}
