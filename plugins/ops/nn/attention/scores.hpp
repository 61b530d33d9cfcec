/// What the CPU's kernels of attention share: a call's sizes, and how its scores become weights.
#pragma once

#include <array>
#include <cstdint>

#include "attention.hpp"
#include "softmax/softmax_simd.hpp"

namespace tenon::nn::attention {

struct Problem {
  explicit Problem(const PrepareContext& ctx);

  /// Writes a query of any stride densely, times its share of the scale.
  void stage_query(const float* query, int64_t stride, float* staged) const;

  int64_t batch;
  int64_t heads;
  int64_t key_heads;
  int64_t queries;
  int64_t keys;
  int64_t key_features;
  int64_t value_features;

  /// How many heads share one of the keys.
  int64_t group;

  /// The scale is the product of these, of which one is 1.
  float query_scale = 1;
  float score_scale = 1;

  bool zero_masked_rows;
  bool zero_hidden;
};

/// Some rows of scores for a span of keys. They start at one head and query, and follow each other
/// along one of those two axes.
struct Block {
  enum class Along : uint8_t { heads = 1, queries = 2 };

  int64_t batch;
  int64_t head;
  int64_t query;
  Along along;
  int64_t rows;
  Interval keys;
};

/// A call's masks, as they bear on blocks of at most so many rows and keys.
class Masks {
 public:
  Masks(PrepareContext& ctx, const Problem& problem, int64_t rows, int64_t keys);

  /// Whether `keys_with_weight` can leave out any.
  [[nodiscard]] bool may_hide_keys() const { return may_hide_keys_; }

  /// The span of a block's keys outside which every weight is exactly 0, if no score is beyond
  /// `bound` before it is masked.
  [[nodiscard]] Interval keys_with_weight(const KernelContext& ctx, const Block& block,
                                          float bound) const;

  /// Fills in what `scores` needs of the masks, for a block.
  void apply(const KernelContext& ctx, const Block& block, int worker, Scores& scores) const;

 private:
  /// An input as it broadcasts to the scores. It has room for a block unless its keys are adjacent.
  template <typename T>
  struct Operand {
    Operand(PrepareContext& ctx, int slot, Ints scores, Dim block_size);

    /// The block's first element.
    [[nodiscard]] const T* corner(const KernelContext& ctx, const Block& block) const;
    [[nodiscard]] Rows<T> rows(const KernelContext& ctx, const Block& block, int worker) const;

    int input;
    std::array<int64_t, 4> strides = {};
    WorkspaceBuffer<T> room;
  };

  [[nodiscard]] Interval span_of(const KernelContext& ctx, const Block& block, int64_t row) const;

  Operand<float> mask_;
  Operand<bool> visible_;
  Operand<float> fill_;
  Operand<float> factor_;

  /// Of `starts` and of `stops`, along (batch, queries).
  std::array<Extents, 2> bound_strides_;
  WorkspaceBuffer<Interval> spans_;
  bool may_hide_keys_;
};

}  // namespace tenon::nn::attention
