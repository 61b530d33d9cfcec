#pragma once

#include <cstdint>

/// The float32 loops of softmax, log_softmax and attention. A lane has at least one element.
namespace tenon::nn {

enum class SoftmaxResult { probabilities, logarithms };

/// Takes the softmax of `rows` adjacent rows.
void softmax_rows(const float* x, float* y, int64_t rows, int64_t length, SoftmaxResult result);

/// Takes the softmax down each of `columns` adjacent columns, whose elements are `stride` apart.
void softmax_columns(const float* x, float* y, int64_t columns, int64_t length, int64_t stride,
                     SoftmaxResult result);

/// Adjacent rows of attention scores.
struct Scores {
  float* data;
  int64_t rows;
  int64_t length;
  float scale;
  const float* mask;  ///< Null if there is none. The elements of a row are adjacent.
  int64_t mask_stride;
  bool zero_masked_rows;
};

/// Replaces scores by softmax(scores * scale + mask).
void weigh_scores(const Scores& scores);

}  // namespace tenon::nn
