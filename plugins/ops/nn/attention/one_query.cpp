// The CPU's kernel for a single query, as in decoding. It reads each key and value once, where it
// lies, for all heads. Threads take chunks of the keys, whose results are then weighed together.

#include <algorithm>
#include <cmath>

#include "attention_simd.hpp"
#include "scores.hpp"

namespace tenon::nn::attention {
namespace {

class OneQueryKernel {
 public:
  explicit OneQueryKernel(PrepareContext& ctx)
      : problem_(accepted_problem(ctx)),
        chunk_keys_(chunk_keys_for(problem_)),
        chunks_((problem_.keys + chunk_keys_ - 1) / chunk_keys_),
        masks_(ctx, problem_, problem_.heads, chunk_keys_),
        queries_(ctx, Dim(problem_.heads) * problem_.key_features, ctx.threads().count()),
        scores_(ctx, Dim(problem_.heads) * chunk_keys_, ctx.threads().count()),
        totals_(ctx, problem_.heads, problem_.batch * chunks_),
        partials_(ctx, Dim(problem_.heads) * problem_.value_features, problem_.batch * chunks_) {}

  void run(KernelContext& ctx) const {
    const auto attend_chunks = [&](int64_t begin, int64_t end, int worker) {
      for (int64_t item = begin; item < end; ++item) {
        attend(ctx, item, worker);
      }
    };
    const int64_t features = problem_.key_features + problem_.value_features;
    ctx.threads().parallel_for(problem_.batch * chunks_,
                               grain_for(chunk_keys_ * problem_.heads * features), attend_chunks);

    const auto join_heads = [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        join_chunks(ctx, item / problem_.heads, item % problem_.heads);
      }
    };
    ctx.threads().parallel_for(problem_.batch * problem_.heads,
                               grain_for(chunks_ * problem_.value_features), join_heads);
  }

 private:
  static Problem accepted_problem(const PrepareContext& ctx) {
    const Problem problem(ctx);
    const bool lie_in_rows =
        ctx.input(kKey).stride(kFeature) == 1 && ctx.input(kValue).stride(kFeature) == 1;
    if (problem.queries != 1 || problem.keys == 0 || problem.zero_hidden || !lie_in_rows) {
      decline();
    }
    return problem;
  }

  /// It does not depend on the number of threads, so neither does the result.
  static int64_t chunk_keys_for(const Problem& problem) {
    constexpr int64_t kWantedChunks = 8;
    constexpr int64_t kFewestKeys = 48;
    constexpr int64_t kMostKeys = 256;
    constexpr int64_t kMultiple = 16;

    const int64_t keys = (ceil_divide(problem.keys, kWantedChunks * kMultiple) * kMultiple).value();
    return std::clamp(keys, kFewestKeys, kMostKeys);
  }

  [[nodiscard]] TokenRows rows_of(const TensorView& tensor, const Block& block) const {
    return {.data = tensor.data<float>() + (block.batch * tensor.stride(kBatch)) +
                    (block.keys.start * tensor.stride(kToken)),
            .tokens = block.keys.length(),
            .token_stride = tensor.stride(kToken),
            .heads = problem_.key_heads,
            .head_stride = tensor.stride(kHead),
            .features = tensor.size(kFeature),
            .group = problem_.group};
  }

  void attend(const KernelContext& ctx, int64_t item, int worker) const {
    const int64_t first = item % chunks_ * chunk_keys_;
    const Block block{
        .batch = item / chunks_,
        .head = 0,
        .query = 0,
        .along = Block::Along::heads,
        .rows = problem_.heads,
        .keys = {.start = first, .stop = std::min(first + chunk_keys_, problem_.keys)}};

    const TensorView query = ctx.input(kQuery);
    float* queries = queries_.data(ctx, worker);
    for (int64_t head = 0; head < problem_.heads; ++head) {
      problem_.stage_query(
          query.data<float>() + (block.batch * query.stride(kBatch)) + (head * query.stride(kHead)),
          query.stride(kFeature), queries + (head * problem_.key_features));
    }

    Scores scores{.data = scores_.data(ctx, worker),
                  .rows = block.rows,
                  .length = block.keys.length(),
                  .scale = problem_.score_scale,
                  .zero_masked_rows = true,
                  .totals = totals_.data(ctx, item)};
    score_keys(rows_of(ctx.input(kKey), block), queries, scores.data);
    masks_.apply(ctx, block, worker, scores);
    weigh_scores(scores);
    sum_weighted(rows_of(ctx.input(kValue), block), scores.data, partials_.data(ctx, item));
  }

  /// Each chunk's result counts by its share of the head's whole softmax.
  void join_chunks(const KernelContext& ctx, int64_t batch, int64_t head) const {
    const auto total_of = [&](int64_t chunk) -> RowTotal& {
      return totals_.data(ctx, (batch * chunks_) + chunk)[head];
    };

    float maximum = -INFINITY;
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      maximum = std::max(maximum, total_of(chunk).maximum);
    }
    double whole = 0;
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      RowTotal& total = total_of(chunk);
      total.sum *= std::exp(total.maximum - maximum);
      whole += total.sum;
    }

    const int64_t features = problem_.value_features;
    const bool is_zeroed = problem_.zero_masked_rows && !(whole > 0);
    float* output = ctx.output(0).data<float>() + (((batch * problem_.heads) + head) * features);
    std::fill_n(output, features, 0.0F);
    for (int64_t chunk = 0; chunk < chunks_; ++chunk) {
      const float share = is_zeroed ? 0 : static_cast<float>(total_of(chunk).sum / whole);
      const float* partial = partials_.data(ctx, (batch * chunks_) + chunk) + (head * features);
      add_scaled(partial, features, share, output);
    }
  }

  Problem problem_;
  int64_t chunk_keys_;
  int64_t chunks_;
  Masks masks_;

  /// Per worker.
  WorkspaceBuffer<float> queries_;
  WorkspaceBuffer<float> scores_;

  /// Per chunk of each sequence.
  WorkspaceBuffer<RowTotal> totals_;
  WorkspaceBuffer<float> partials_;
};

}  // namespace

void add_one_query_kernel(OperatorBuilder& op) {
  op.kernel<OneQueryKernel>("cpu", {.dtypes = DType::float32, .strided = true});
}

}  // namespace tenon::nn::attention
