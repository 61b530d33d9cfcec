#include "softmax_simd.hpp"

#include <algorithm>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "softmax_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "simd/math-inl.hpp"
#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

namespace math = simd::HWY_NAMESPACE;

// A maximum may miss a NaN, which then still makes the sum and so the whole lane NaN.
HWY_INLINE float row_maximum(const float* x, int64_t length) {
  const Vector lowest = hn::Neg(hn::Inf(kTag));
  Vector maxima = lowest;
  for_each_vector(length, [&](auto part) HWY_ATTR {
    maxima = hn::Max(maxima, part.fill_beyond(part.load(x), lowest));
  });
  return hn::ReduceMax(kTag, maxima);
}

/// Writes e^(x - maximum), and returns the sum.
HWY_INLINE float exponentiate(const float* x, float* y, int64_t length, float maximum) {
  Vector sums = hn::Zero(kTag);
  for_each_vector(length, [&](auto part) HWY_ATTR {
    const Vector power = math::exp_nonpositive(kTag, hn::Sub(part.load(x), hn::Set(kTag, maximum)));
    part.store(power, y);
    sums = hn::Add(sums, part.zero_beyond(power));
  });
  return hn::ReduceSum(kTag, sums);
}

HWY_INLINE void scale_row(float* y, int64_t length, float factor) {
  for_each_vector(length, [&](auto part) HWY_ATTR {
    part.store(hn::Mul(part.load(y), hn::Set(kTag, factor)), y);
  });
}

void softmax_rows(const float* x, float* y, int64_t rows, int64_t length, SoftmaxResult result) {
  for (int64_t row = 0; row < rows; ++row, x += length, y += length) {
    const float maximum = row_maximum(x, length);
    const float sum = exponentiate(x, y, length, maximum);
    if (result == SoftmaxResult::probabilities) {
      scale_row(y, length, 1 / sum);
      continue;
    }

    const Vector logarithm = hn::Set(kTag, std::log(sum));
    for_each_vector(length, [&](auto part) HWY_ATTR {
      part.store(hn::Sub(hn::Sub(part.load(x), hn::Set(kTag, maximum)), logarithm), y);
    });
  }
}

/// The most columns whose maxima and sums are kept at once.
constexpr int64_t kStripColumns = 256;

void softmax_strip(const float* x, float* y, int64_t columns, int64_t length, int64_t stride,
                   SoftmaxResult result) {
  HWY_ALIGN float maxima[kStripColumns];
  HWY_ALIGN float sums[kStripColumns];
  std::fill_n(maxima, columns, -INFINITY);
  std::fill_n(sums, columns, 0.0F);
  const auto for_each_part = [&](const auto& visit) HWY_ATTR {
    for (int64_t row = 0; row < length; ++row) {
      for_each_vector(columns, [&](auto part) HWY_ATTR {
        visit(part, x + (row * stride), y + (row * stride));
      });
    }
  };

  for_each_part([&](auto part, const float* from, float*)
                    HWY_ATTR { part.store(hn::Max(part.load(maxima), part.load(from)), maxima); });
  for_each_part([&](auto part, const float* from, float* to) HWY_ATTR {
    const Vector power = math::exp_nonpositive(kTag, hn::Sub(part.load(from), part.load(maxima)));
    part.store(power, to);
    part.store(hn::Add(part.load(sums), power), sums);
  });

  if (result == SoftmaxResult::probabilities) {
    for_each_part([&](auto part, const float*, float* to)
                      HWY_ATTR { part.store(hn::Div(part.load(to), part.load(sums)), to); });
    return;
  }

  std::transform(sums, sums + columns, sums, [](float sum) { return std::log(sum); });
  for_each_part([&](auto part, const float* from, float* to) HWY_ATTR {
    part.store(hn::Sub(hn::Sub(part.load(from), part.load(maxima)), part.load(sums)), to);
  });
}

void softmax_columns(const float* x, float* y, int64_t columns, int64_t length, int64_t stride,
                     SoftmaxResult result) {
  for (int64_t first = 0; first < columns; first += kStripColumns) {
    softmax_strip(x + first, y + first, std::min(kStripColumns, columns - first), length, stride,
                  result);
  }
}

/// Scales and masks a row of scores, and returns its maximum.
HWY_INLINE float mask_row(float* row, const float* mask, int64_t length, float scale) {
  const Vector lowest = hn::Neg(hn::Inf(kTag));
  Vector maxima = lowest;
  for_each_vector(length, [&](auto part) HWY_ATTR {
    const Vector addend = mask == nullptr ? hn::Zero(kTag) : part.load(mask);
    const Vector score = hn::MulAdd(part.load(row), hn::Set(kTag, scale), addend);
    part.store(score, row);
    maxima = hn::Max(maxima, part.fill_beyond(score, lowest));
  });
  return hn::ReduceMax(kTag, maxima);
}

/// Each step is taken for this many rows in turn, so that short rows overlap in the processor.
constexpr int64_t kRowsAtOnce = 8;

void weigh_scores(const Scores& given) {
  const Scores scores = given;
  const int64_t length = scores.length;
  for (int64_t first = 0; first < scores.rows; first += kRowsAtOnce) {
    const int64_t rows = std::min(kRowsAtOnce, scores.rows - first);
    float* const data = scores.data + (first * length);
    float maxima[kRowsAtOnce];
    float sums[kRowsAtOnce];

    for (int64_t row = 0; row < rows; ++row) {
      const float* mask =
          scores.mask == nullptr ? nullptr : scores.mask + ((first + row) * scores.mask_stride);
      maxima[row] = mask_row(data + (row * length), mask, length, scores.scale);
    }
    for (int64_t row = 0; row < rows; ++row) {
      sums[row] = exponentiate(data + (row * length), data + (row * length), length, maxima[row]);
    }
    for (int64_t row = 0; row < rows; ++row) {
      if (scores.zero_masked_rows && std::isnan(sums[row])) {
        std::fill_n(data + (row * length), length, 0.0F);
      } else {
        scale_row(data + (row * length), length, 1 / sums[row]);
      }
    }
  }
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(softmax_rows);
HWY_EXPORT(softmax_columns);
HWY_EXPORT(weigh_scores);

void softmax_rows(const float* x, float* y, int64_t rows, int64_t length, SoftmaxResult result) {
  HWY_DYNAMIC_DISPATCH(softmax_rows)(x, y, rows, length, result);
}

void softmax_columns(const float* x, float* y, int64_t columns, int64_t length, int64_t stride,
                     SoftmaxResult result) {
  HWY_DYNAMIC_DISPATCH(softmax_columns)(x, y, columns, length, stride, result);
}

void weigh_scores(const Scores& scores) { HWY_DYNAMIC_DISPATCH(weigh_scores)(scores); }

}  // namespace tenon::nn
#endif
