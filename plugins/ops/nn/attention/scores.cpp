#include "scores.hpp"

#include <algorithm>

#include "attention_simd.hpp"

namespace tenon::nn::attention {
namespace {

constexpr int kKeyAxis = 3;

/// A score so far below its row's greatest has the weight 0 in float32.
constexpr float kVanishingDistance = 128;

Extents shape_of_scores(const Problem& problem) {
  return {problem.batch, problem.heads, problem.queries, problem.keys};
}

}  // namespace

Problem::Problem(const PrepareContext& ctx)
    : batch(ctx.input(kQuery).size(kBatch)),
      heads(ctx.input(kQuery).size(kHead)),
      key_heads(ctx.input(kKey).size(kHead)),
      queries(ctx.input(kQuery).size(kToken)),
      keys(ctx.input(kKey).size(kToken)),
      key_features(ctx.input(kKey).size(kFeature)),
      value_features(ctx.input(kValue).size(kFeature)),
      group(heads / key_heads),
      zero_masked_rows(ctx.attr<bool>("zero_masked_rows")),
      zero_hidden(ctx.has_input(kVisible) && ctx.attr<bool>("zero_hidden")) {
  (scales_queries(ctx) ? query_scale : score_scale) = static_cast<float>(
      ctx.has_attr("scale") ? ctx.attr<double>("scale") : default_scale(key_features));
}

void Problem::stage_query(const float* query, int64_t stride, float* staged) const {
  if (stride == 1) {
    scale_floats(query, key_features, query_scale, staged);
    return;
  }
  for (int64_t feature = 0; feature < key_features; ++feature) {
    staged[feature] = query[feature * stride] * query_scale;
  }
}

template <typename T>
Masks::Operand<T>::Operand(PrepareContext& ctx, int slot, Ints scores, Dim block_size)
    : input(slot) {
  if (!ctx.has_input(slot)) {
    return;
  }

  std::ranges::copy(ctx.input(slot).broadcast_strides(scores), strides.begin());
  if (strides[kKeyAxis] != 1) {
    room = WorkspaceBuffer<T>(ctx, block_size, ctx.threads().count());
  }
}

template <typename T>
const T* Masks::Operand<T>::corner(const KernelContext& ctx, const Block& block) const {
  return ctx.input(input).template data<T>() + (block.batch * strides[0]) +
         (block.head * strides[1]) + (block.query * strides[2]) +
         (block.keys.start * strides[kKeyAxis]);
}

template <typename T>
Rows<T> Masks::Operand<T>::rows(const KernelContext& ctx, const Block& block, int worker) const {
  if (!ctx.has_input(input)) {
    return {};
  }

  const Rows<T> given{.data = corner(ctx, block), .stride = strides[static_cast<int>(block.along)]};
  if (!room) {
    return given;
  }

  T* gathered = room.data(ctx, worker);
  const int64_t length = block.keys.length();
  for (int64_t row = 0; row < (given.stride == 0 ? 1 : block.rows); ++row) {
    copy_row(ctx.input_dtype(input), given.row(row), strides[kKeyAxis], gathered + (row * length),
             1, length);
  }
  return {.data = gathered, .stride = given.stride == 0 ? 0 : length};
}

Masks::Masks(PrepareContext& ctx, const Problem& problem, int64_t rows, int64_t keys)
    : mask_(ctx, kMask, shape_of_scores(problem), Dim(rows) * keys),
      visible_(ctx, kVisible, shape_of_scores(problem), Dim(rows) * keys),
      fill_(ctx, kFill, shape_of_scores(problem), Dim(rows) * keys),
      factor_(ctx, kFactor, shape_of_scores(problem), Dim(rows) * keys) {
  for (const int input : {kStarts, kStops}) {
    if (ctx.has_input(input)) {
      bound_strides_[input - kStarts] =
          ctx.input(input).broadcast_strides(Extents{problem.batch, problem.queries});
    }
  }
  if (ctx.has_input(kStarts) || ctx.has_input(kStops)) {
    spans_ = WorkspaceBuffer<Interval>(ctx, rows, ctx.threads().count());
  }
  may_hide_keys_ = !ctx.has_input(kVisible) && !ctx.has_input(kFactor) &&
                   (spans_ || mask_.strides[kKeyAxis] == 1);
}

Interval Masks::span_of(const KernelContext& ctx, const Block& block, int64_t row) const {
  const int64_t query = block.query + (block.along == Block::Along::queries ? row : 0);
  const auto bound = [&](int input, int64_t otherwise) {
    if (!ctx.has_input(input)) {
      return otherwise;
    }
    const Extents& strides = bound_strides_[input - kStarts];
    const int64_t given =
        ctx.input(input).data<int64_t>()[(block.batch * strides[0]) + (query * strides[1])];
    return std::clamp(given, block.keys.start, block.keys.stop);
  };
  return {.start = bound(kStarts, block.keys.start), .stop = bound(kStops, block.keys.stop)};
}

Interval Masks::keys_with_weight(const KernelContext& ctx, const Block& block, float bound) const {
  // A mask of at most twice this hides its key, beside one of at least this.
  const float least_shown = -((2 * bound) + kVanishingDistance);
  const int64_t row_stride = mask_.strides[static_cast<int>(block.along)];
  const int64_t distinct_rows = spans_ || row_stride != 0 ? block.rows : 1;

  Interval all{.start = block.keys.stop, .stop = block.keys.start};
  for (int64_t row = 0; row < distinct_rows; ++row) {
    Interval span = span_of(ctx, block, row);
    if (span.length() <= 0) {
      return block.keys;
    }

    if (mask_.strides[kKeyAxis] == 1) {
      const float* mask = mask_.corner(ctx, block) + (row * row_stride) - block.keys.start;
      const int64_t shown = length_without_tail(mask + span.start, span.length(), 2 * least_shown);
      if (shown > 0 && mask[span.start + shown - 1] >= least_shown) {
        span.stop = span.start + shown;
      }
    }
    all = {.start = std::min(all.start, span.start), .stop = std::max(all.stop, span.stop)};
  }
  return all;
}

void Masks::apply(const KernelContext& ctx, const Block& block, int worker, Scores& scores) const {
  scores.mask = mask_.rows(ctx, block, worker);
  scores.visible = visible_.rows(ctx, block, worker);
  scores.fill = fill_.rows(ctx, block, worker);
  scores.factor = factor_.rows(ctx, block, worker);

  Interval* spans = spans_.data(ctx, worker);
  for (int64_t row = 0; spans != nullptr && row < block.rows; ++row) {
    const Interval span = span_of(ctx, block, row);
    spans[row] = {.start = span.start - block.keys.start, .stop = span.stop - block.keys.start};
  }
  scores.spans = spans;
}

}  // namespace tenon::nn::attention
