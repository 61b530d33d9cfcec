#include <algorithm>
#include <cmath>
#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

#include "gemm/gemm.hpp"
#include "softmax/softmax_simd.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

enum AttentionInput { kQuery, kKey, kValue, kMask };
enum AttentionAxis { kBatchAxis, kTokenAxis, kHeadAxis, kFeatureAxis, kAttentionRank };

void check_mask(ShapeContext& ctx, const Shape& scores) {
  constexpr const char* kRule = "'mask' must broadcast to (batch, heads, queries, keys)";
  const Shape mask = ctx.input(kMask);
  require(mask.rank() <= scores.rank(), kRule, ", but has rank ", mask.rank());

  for (int64_t axis = 0; axis < mask.rank(); ++axis) {
    if (surely_different(mask[axis], 1)) {
      ctx.unify(mask[axis], scores.at(axis - mask.rank()), kRule, axis);
    }
  }
}

/// The shape of the query, key or value, whose rank is known to be right even if it is not given.
Shape attention_operand(const ShapeContext& ctx, int input, const char* name) {
  const Shape shape =
      ctx.partial_input(input).value_or(Shape::filled(kAttentionRank, Dim::unknown()));
  require(shape.rank() == kAttentionRank, "'", name,
          "' must have the axes (batch, tokens, heads, features), but has rank ", shape.rank());
  return shape;
}

void attention_shape(ShapeContext& ctx) {
  const Shape query = attention_operand(ctx, kQuery, "query");
  const Dim keys = attention_operand(ctx, kKey, "key")[kTokenAxis];
  const Dim features = attention_operand(ctx, kValue, "value")[kFeatureAxis];

  const Shape key = ctx.unify_input(kKey, query.with_size(kTokenAxis, keys),
                                    "'key' must have the batch, heads and features of 'query'");
  const Shape value = ctx.unify_input(kValue, key.with_size(kFeatureAxis, features),
                                      "'value' must have the batch, tokens and heads of 'key'");
  ctx.set_output(0, value.with_size(kTokenAxis, query[kTokenAxis]));

  if (ctx.has_input(kMask)) {
    check_mask(ctx, {value[kBatchAxis], value[kHeadAxis], query[kTokenAxis], value[kTokenAxis]});
  }
}

double default_scale(int64_t features) {
  return 1 / std::sqrt(static_cast<double>(std::max<int64_t>(features, 1)));
}

/// A scale that shrinks goes into the queries, as their products with the keys might overflow.
bool scales_queries(const Attributes& call) {
  return !call.has_attr("scale") || std::abs(call.attr<double>("scale")) < 1;
}

Value scaled(const DecomposeContext& ctx, Value x) {
  if (ctx.has_attr("scale")) {
    return x * ctx.attr<double>("scale");
  }

  const Value query = ctx.input(kQuery);
  if (query.has_rank() && query.shape().at(kFeatureAxis).is_known()) {
    return x * default_scale(query.shape().at(kFeatureAxis).value());
  }
  const Value size = ctx.call("shape", {query}, {{"start", -1}});
  const Value features = ctx.call("maximum", {size, ctx.scalar(1, DType::int64)});
  return x / ctx.call("sqrt", {ctx.call("cast", {features}, {{"dtype", x.dtype()}})});
}

/// A row that has no softmax is kept away from it, as its NaNs would reach the gradients.
Value softmax_or_zeros(const Builder& builder, Value scores) {
  using namespace numerics;
  const Value peak =
      builder.call("max", {scores, builder.integers(Extents{-1}), number_like(scores, -INFINITY)},
                   {{"keepdims", true}});
  const Value is_void =
      builder.call("logical_or", {builder.call("isinf", {peak}), builder.call("isnan", {peak})});
  return replaced(builder.call("softmax", {replaced(scores, is_void, 0)}), is_void, 0);
}

void attention_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(kQuery).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const auto swap_tokens_and_heads = [&](Value value) {
    return ctx.call("transpose", {value}, {{"axes", {0, 2, 1, 3}}});
  };
  const Value keys = ctx.call("transpose", {ctx.input(kKey)}, {{"axes", {0, 2, 3, 1}}});
  const Value queries = swap_tokens_and_heads(ctx.input(kQuery));
  const Value scores = scales_queries(ctx) ? ctx.call("matmul", {scaled(ctx, queries), keys})
                                           : scaled(ctx, ctx.call("matmul", {queries, keys}));

  const Value masked = ctx.input(kMask) ? scores + ctx.input(kMask) : scores;
  const Value weights = ctx.attr<bool>("zero_masked_rows") ? softmax_or_zeros(ctx, masked)
                                                           : ctx.call("softmax", {masked});
  const Value attended = ctx.call("matmul", {weights, swap_tokens_and_heads(ctx.input(kValue))});
  ctx.set_output(0, swap_tokens_and_heads(attended));
}

/// Takes one head and a block of queries at a time, so that the scores never leave the cache.
class AttentionKernel {
 public:
  explicit AttentionKernel(PrepareContext& ctx)
      : heads_(ctx.input(kQuery).size(kHeadAxis)),
        queries_(ctx.input(kQuery).size(kTokenAxis)),
        keys_(ctx.input(kKey).size(kTokenAxis)),
        key_features_(ctx.input(kKey).size(kFeatureAxis)),
        value_features_(ctx.input(kValue).size(kFeatureAxis)),
        block_rows_(std::min(queries_, kMostBlockRows)),
        scale_(static_cast<float>(ctx.has_attr("scale") ? ctx.attr<double>("scale")
                                                        : default_scale(key_features_))),
        scales_queries_(scales_queries(ctx)),
        zero_masked_rows_(ctx.attr<bool>("zero_masked_rows")) {
    if (ctx.has_input(kMask)) {
      mask_strides_ = ctx.input(kMask).broadcast_strides(ctx.output(0).shape());
    }

    const auto reserve = [&](Dim count) {
      return WorkspaceBuffer<float>(ctx, count, ctx.threads().count());
    };
    packed_keys_ = reserve(gemm::packed_count(key_features_, keys_));
    packed_values_ = reserve(gemm::packed_count(keys_, value_features_));
    scores_ = reserve(Dim(block_rows_) * keys_);
    gathered_ = reserve(Dim(block_rows_) * std::max(keys_, key_features_));
  }

  void run(KernelContext& ctx) const {
    if (keys_ == 0) {
      std::ranges::fill(ctx.output(0).elements<float>(), 0.0F);
      return;
    }

    const int64_t blocks = (queries_ + block_rows_ - 1) / block_rows_;
    const auto attend_blocks = [&](int64_t begin, int64_t end, int worker) {
      for (int64_t item = begin; item < end; ++item) {
        const int64_t first = item % blocks * block_rows_;
        const Block block{.batch = item / blocks / heads_,
                          .head = item / blocks % heads_,
                          .first = first,
                          .rows = std::min(block_rows_, queries_ - first)};
        if (item == begin || first == 0) {
          pack_head(ctx, block, worker);
        }
        attend(ctx, block, worker);
      }
    };
    const int64_t grain =
        gemm::grain_for(block_rows_, keys_, key_features_ + value_features_ + kWeighingCost);
    ctx.threads().parallel_for(ctx.output(0).size(kBatchAxis) * heads_ * blocks, grain,
                               attend_blocks);
  }

 private:
  static constexpr int64_t kMostBlockRows = 48;

  /// About as many multiply-adds as the softmax of one score costs.
  static constexpr int64_t kWeighingCost = 32;

  /// Some queries of one head.
  struct Block {
    int64_t batch;
    int64_t head;
    int64_t first;
    int64_t rows;
  };

  /// The tokens of a block's head, one per row.
  static gemm::Matrix tokens_of(const TensorView& tensor, const Block& block) {
    return {.data = tensor.data<float>() + (block.batch * tensor.stride(kBatchAxis)) +
                    (block.head * tensor.stride(kHeadAxis)),
            .rows = tensor.size(kTokenAxis),
            .columns = tensor.size(kFeatureAxis),
            .row_stride = tensor.stride(kTokenAxis),
            .column_stride = tensor.stride(kFeatureAxis)};
  }

  /// A block's rows of a matrix. They are copied to `room` unless their elements are adjacent.
  static gemm::Matrix rows_of(gemm::Matrix matrix, const Block& block, float* room) {
    matrix.data += block.first * matrix.row_stride;
    matrix.rows = block.rows;
    if (matrix.column_stride == 1) {
      return matrix;
    }

    for (int64_t row = 0; row < matrix.rows; ++row) {
      copy_row(DType::float32, matrix.data + (row * matrix.row_stride), matrix.column_stride,
               room + (row * matrix.columns), 1, matrix.columns);
    }
    return {room, matrix.rows, matrix.columns, matrix.columns, 1};
  }

  void pack_head(const KernelContext& ctx, const Block& block, int worker) const {
    const gemm::Matrix keys = tokens_of(ctx.input(kKey), block);
    gemm::pack({keys.data, keys.columns, keys.rows, keys.column_stride, keys.row_stride},
               packed_keys_.data(ctx, worker));
    gemm::pack(tokens_of(ctx.input(kValue), block), packed_values_.data(ctx, worker));
  }

  [[nodiscard]] gemm::Matrix queries_of(const KernelContext& ctx, const Block& block,
                                        float* room) const {
    const gemm::Matrix given = rows_of(tokens_of(ctx.input(kQuery), block), block, room);
    if (!scales_queries_) {
      return given;
    }

    for (int64_t row = 0; row < given.rows; ++row) {
      const float* query = given.data + (row * given.row_stride);
      std::transform(query, query + given.columns, room + (row * given.columns),
                     [scale = scale_](float feature) { return feature * scale; });
    }
    return {room, given.rows, given.columns, given.columns, 1};
  }

  [[nodiscard]] gemm::Matrix mask_of(const KernelContext& ctx, const Block& block,
                                     float* room) const {
    if (!ctx.has_input(kMask)) {
      return {};
    }

    const float* head = ctx.input(kMask).data<float>() + (block.batch * mask_strides_[0]) +
                        (block.head * mask_strides_[1]);
    return rows_of({head, queries_, keys_, mask_strides_[2], mask_strides_[3]}, block, room);
  }

  void attend(const KernelContext& ctx, const Block& block, int worker) const {
    float* scores = scores_.data(ctx, worker);
    const gemm::Matrix queries = queries_of(ctx, block, gathered_.data(ctx, worker));
    gemm::multiply({.rows = block.rows,
                    .columns = keys_,
                    .depth = key_features_,
                    .left = queries.data,
                    .left_stride = queries.row_stride,
                    .packed = packed_keys_.data(ctx, worker),
                    .output = scores,
                    .output_stride = keys_});

    const gemm::Matrix mask = mask_of(ctx, block, gathered_.data(ctx, worker));
    weigh_scores({.data = scores,
                  .rows = block.rows,
                  .length = keys_,
                  .scale = scales_queries_ ? 1 : scale_,
                  .mask = mask.data,
                  .mask_stride = mask.row_stride,
                  .zero_masked_rows = zero_masked_rows_});

    const int64_t first_token = (block.batch * queries_) + block.first;
    gemm::multiply({.rows = block.rows,
                    .columns = value_features_,
                    .depth = keys_,
                    .left = scores,
                    .left_stride = keys_,
                    .packed = packed_values_.data(ctx, worker),
                    .output = ctx.output(0).data<float>() +
                              (((first_token * heads_) + block.head) * value_features_),
                    .output_stride = heads_ * value_features_});
  }

  int64_t heads_;
  int64_t queries_;
  int64_t keys_;
  int64_t key_features_;
  int64_t value_features_;
  int64_t block_rows_;
  float scale_;
  bool scales_queries_;
  bool zero_masked_rows_;
  Extents mask_strides_;

  WorkspaceBuffer<float> packed_keys_;
  WorkspaceBuffer<float> packed_values_;
  WorkspaceBuffer<float> scores_;
  WorkspaceBuffer<float> gathered_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("attention", attention_shape, promote_inputs)
      .doc(
          "Computes softmax(query @ key.T * scale + mask) @ value for each head of tensors with "
          "the axes (batch, tokens, heads, features).")
      .example("[[[[0.]]]], [[[[1.]], [[2.]], [[3.]]]], [[[[2.]], [[4.]], [[9.]]]], [0., 0., -inf]",
               "[[[[3.]]]]")
      .input("query", kFloats)
      .input("key", kFloats)
      .input("value", kFloats)
      .input("mask", kFloats)
      .optional()
      .output("attended")
      .optional_attr<double>("scale")
      .attr("zero_masked_rows", false)
      .decompose(attention_decomposition)
      .kernel<AttentionKernel>("cpu", {.dtypes = DType::float32, .strided = true});
}

}  // namespace tenon::nn
