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

/// Rows whose elements are adjacent. There are none if `data` is null.
template <typename T>
struct Rows {
  const T* data = nullptr;
  int64_t stride = 0;

  [[nodiscard]] const T* row(int64_t index) const {
    return data == nullptr ? nullptr : data + (index * stride);
  }
};

/// The places from `start` up to `stop`.
struct Interval {
  int64_t start;
  int64_t stop;

  [[nodiscard]] int64_t length() const { return stop - start; }
};

/// What a row's softmax was divided by: `sum` is a fixed multiple of that of e^(score - maximum).
/// It is 0 if all scores are minus infinity, and the maximum is then the lowest finite number.
struct RowTotal {
  float maximum;
  float sum;
};

/// Adjacent rows of attention scores, with what `masked_attention` does to them.
struct Scores {
  float* data;
  int64_t rows;
  int64_t length;
  float scale;
  bool zero_masked_rows;
  bool zero_hidden = false;

  Rows<float> mask = {};
  Rows<bool> visible = {};
  Rows<float> fill = {};
  Rows<float> factor = {};

  /// Null, or one for each row.
  const Interval* spans = nullptr;
  RowTotal* totals = nullptr;
};

/// Replaces scores by their weights.
void weigh_scores(const Scores& scores);

}  // namespace tenon::nn
