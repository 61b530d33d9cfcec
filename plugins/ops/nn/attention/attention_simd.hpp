#pragma once

#include <cstdint>

/// The float32 loops of attention, but for its softmax and packed products.
namespace tenon::nn::attention {

/// Keys or values where they lie. The features of a head are adjacent.
struct TokenRows {
  const float* data;
  int64_t tokens;
  int64_t token_stride;
  int64_t heads;
  int64_t head_stride;
  int64_t features;

  /// How many heads of the query share each.
  int64_t group;
};

/// Writes a row of scores for each head of one query. Both matrices are dense.
void score_keys(const TokenRows& keys, const float* queries, float* scores);

/// Writes each head's sum of the values times its row of weights. Both matrices are dense.
void sum_weighted(const TokenRows& values, const float* weights, float* sums);

/// `y = x * factor`, and `y += x * factor`.
void scale_floats(const float* x, int64_t count, float factor, float* y);
void add_scaled(const float* x, int64_t count, float factor, float* y);

/// It is not finite if any element is not.
float greatest_magnitude(const float* x, int64_t count);

/// The length of a row without the elements at its end that are at most `threshold`.
int64_t length_without_tail(const float* row, int64_t length, float threshold);

}  // namespace tenon::nn::attention
