// The CPU's kernel for any call: one head and a block of queries at a time, so that the scores
// never leave the cache.

#include <algorithm>
#include <cmath>

#include "attention_simd.hpp"
#include "gemm/gemm.hpp"
#include "scores.hpp"

namespace tenon::nn::attention {
namespace {

class ManyQueriesKernel {
 public:
  explicit ManyQueriesKernel(PrepareContext& ctx)
      : problem_(ctx),
        block_rows_(std::min(problem_.queries, kMostBlockRows)),
        masks_(ctx, problem_, block_rows_, problem_.keys),
        skips_keys_(masks_.may_hide_keys() && problem_.keys > gemm::panel_width()),
        heads_(ctx, 1, ctx.threads().count()) {
    const auto reserve = [&](Dim count) {
      return WorkspaceBuffer<float>(ctx, count, ctx.threads().count());
    };
    packed_keys_ = reserve(gemm::packed_count(problem_.key_features, problem_.keys));
    packed_values_ = reserve(gemm::packed_count(problem_.keys, problem_.value_features));
    queries_ = reserve(Dim(block_rows_) * problem_.key_features);
    scores_ = reserve(Dim(block_rows_) * problem_.keys);
  }

  void run(KernelContext& ctx) const {
    if (problem_.keys == 0) {
      std::ranges::fill(ctx.output(0).elements<float>(), 0.0F);
      return;
    }
    for (int worker = 0; worker < ctx.threads().count(); ++worker) {
      *heads_.data(ctx, worker) = PackedHead();
    }

    const int64_t blocks = (problem_.queries + block_rows_ - 1) / block_rows_;
    const auto attend_blocks = [&](int64_t begin, int64_t end, int worker) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t first = item % blocks * block_rows_;
        attend(ctx,
               {.batch = item / blocks / problem_.heads,
                .head = item / blocks % problem_.heads,
                .query = first,
                .along = Block::Along::queries,
                .rows = std::min(block_rows_, problem_.queries - first),
                .keys = {.start = 0, .stop = problem_.keys}},
               worker);
      }
    };
    const int64_t depth = problem_.key_features + problem_.value_features + kWeighingCost;
    ctx.threads().parallel_for(problem_.batch * problem_.heads * blocks,
                               gemm::grain_for(block_rows_, problem_.keys, depth), attend_blocks);
  }

 private:
  static constexpr int64_t kMostBlockRows = 48;

  /// About as many multiply-adds as the softmax of one score costs.
  static constexpr int64_t kWeighingCost = 32;

  /// The head of the keys and values that a worker has packed.
  struct PackedHead {
    int64_t batch = -1;
    int64_t head = -1;

    /// Of its keys' features. It is infinite unless they and its values' are all finite.
    float magnitude = INFINITY;
  };

  /// The tokens of a head, one per row.
  static gemm::Matrix tokens_of(const TensorView& tensor, int64_t batch, int64_t head) {
    return {.data = tensor.data<float>() + (batch * tensor.stride(kBatch)) +
                    (head * tensor.stride(kHead)),
            .rows = tensor.size(kToken),
            .columns = tensor.size(kFeature),
            .row_stride = tensor.stride(kToken),
            .column_stride = tensor.stride(kFeature)};
  }

  [[nodiscard]] const PackedHead& pack_head(const KernelContext& ctx, const Block& block,
                                            int worker) const {
    PackedHead& packed = *heads_.data(ctx, worker);
    const int64_t head = block.head / problem_.group;
    if (packed.batch == block.batch && packed.head == head) {
      return packed;
    }

    const gemm::Matrix keys = tokens_of(ctx.input(kKey), block.batch, head);
    const gemm::Matrix values = tokens_of(ctx.input(kValue), block.batch, head);
    float* packed_keys = packed_keys_.data(ctx, worker);
    float* packed_values = packed_values_.data(ctx, worker);
    gemm::pack({keys.data, keys.columns, keys.rows, keys.column_stride, keys.row_stride},
               packed_keys);
    gemm::pack(values, packed_values);

    packed = {.batch = block.batch, .head = head};
    if (skips_keys_ && std::isfinite(greatest_magnitude(
                           packed_values, gemm::packed_count(values.rows, values.columns)))) {
      packed.magnitude =
          greatest_magnitude(packed_keys, gemm::packed_count(keys.columns, keys.rows));
    }
    return packed;
  }

  [[nodiscard]] const float* stage_queries(const KernelContext& ctx, const Block& block,
                                           int worker) const {
    const gemm::Matrix given = tokens_of(ctx.input(kQuery), block.batch, block.head);
    float* staged = queries_.data(ctx, worker);
    for (int64_t row = 0; row < block.rows; ++row) {
      problem_.stage_query(given.data + ((block.query + row) * given.row_stride),
                           given.column_stride, staged + (row * given.columns));
    }
    return staged;
  }

  /// A hidden key is left out only if all is finite, as a NaN would pass through its weight of 0.
  [[nodiscard]] Interval keys_to_visit(const KernelContext& ctx, const Block& block,
                                       const float* queries, float key_magnitude) const {
    const int64_t features = problem_.key_features;
    const float bound = greatest_magnitude(queries, block.rows * features) * key_magnitude *
                        static_cast<float>(features) * std::abs(problem_.score_scale);
    if (!(bound < kGreatestBound)) {
      return block.keys;
    }

    const Interval keys = masks_.keys_with_weight(ctx, block, bound);
    return {.start = keys.start - (keys.start % gemm::panel_width()), .stop = keys.stop};
  }

  void attend(const KernelContext& ctx, Block block, int worker) const {
    const float key_magnitude = pack_head(ctx, block, worker).magnitude;
    const float* queries = stage_queries(ctx, block, worker);
    if (skips_keys_) {
      block.keys = keys_to_visit(ctx, block, queries, key_magnitude);
    }

    Scores scores{.data = scores_.data(ctx, worker),
                  .rows = block.rows,
                  .length = block.keys.length(),
                  .scale = problem_.score_scale,
                  .zero_masked_rows = problem_.zero_masked_rows,
                  .zero_hidden = problem_.zero_hidden};
    gemm::multiply(
        {.rows = block.rows,
         .columns = scores.length,
         .depth = problem_.key_features,
         .left = queries,
         .left_stride = problem_.key_features,
         .packed = packed_keys_.data(ctx, worker) + (block.keys.start * problem_.key_features),
         .output = scores.data,
         .output_stride = scores.length});

    masks_.apply(ctx, block, worker, scores);
    weigh_scores(scores);
    sum_values(ctx, block, scores.data, worker);
  }

  /// Takes each panel of the values by itself, as only some of its rows count.
  void sum_values(const KernelContext& ctx, const Block& block, const float* weights,
                  int worker) const {
    const int64_t features = problem_.value_features;
    const int64_t token = (block.batch * problem_.queries) + block.query;
    float* output =
        ctx.output(0).data<float>() + (((token * problem_.heads) + block.head) * features);

    const int64_t width = gemm::panel_width();
    for (int64_t first = 0; first < features; first += width) {
      const float* panel = packed_values_.data(ctx, worker) + (first * problem_.keys);
      gemm::multiply({.rows = block.rows,
                      .columns = std::min(width, features - first),
                      .depth = block.keys.length(),
                      .left = weights,
                      .left_stride = block.keys.length(),
                      .packed = panel + (block.keys.start * width),
                      .output = output + first,
                      .output_stride = problem_.heads * features});
    }
  }

  /// Four times this is still far from overflowing.
  static constexpr float kGreatestBound = 1e30F;

  Problem problem_;
  int64_t block_rows_;
  Masks masks_;
  bool skips_keys_;

  WorkspaceBuffer<PackedHead> heads_;
  WorkspaceBuffer<float> packed_keys_;
  WorkspaceBuffer<float> packed_values_;
  WorkspaceBuffer<float> queries_;
  WorkspaceBuffer<float> scores_;
};

}  // namespace

void add_many_queries_kernel(OperatorBuilder& op) {
  op.kernel<ManyQueriesKernel>("cpu", {.dtypes = DType::float32, .strided = true});
}

}  // namespace tenon::nn::attention
