#include "softmax_simd.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "softmax/softmax_simd.cpp"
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

HWY_INLINE float exponentiate_block(const float* x, float* y, int64_t length, float maximum) {
  Vector sums = hn::Zero(kTag);
  for_each_vector(length, [&](auto part) HWY_ATTR {
    const Vector power = math::raised_exp(kTag, hn::Sub(part.load(x), hn::Set(kTag, maximum)));
    part.store(power, y);
    sums = hn::Add(sums, part.zero_beyond(power));
  });
  return hn::ReduceSum(kTag, sums);
}

/// Writes a fixed multiple of e^(x - maximum), and returns the sum.
HWY_INLINE float exponentiate(const float* x, float* y, int64_t length, float maximum) {
  if (length <= kBlockLength) {
    return exponentiate_block(x, y, length, maximum);
  }

  double sum = 0;
  for_each_block(length, [&](int64_t start, int64_t count) HWY_ATTR {
    sum += exponentiate_block(x + start, y + start, count, maximum);
  });
  return static_cast<float>(sum);
}

/// Powers of 1 are summed apart from the rest, whose digits a logarithm near 0 needs.
HWY_INLINE void add_power(Vector power, Vector& ones, Vector& rest) {
  const auto is_one = hn::Eq(power, hn::Set(kTag, 1.0F));
  ones = hn::Add(ones, hn::IfThenElseZero(is_one, power));
  rest = hn::Add(rest, hn::IfThenZeroElse(is_one, power));
}

/// The logarithm of the sum of e^(x - maximum).
HWY_INLINE float log_of_powers(const float* x, int64_t length, float maximum) {
  double further_ones = -1;
  double rest = 0;
  for_each_block(length, [&](int64_t start, int64_t count) HWY_ATTR {
    Vector block_ones = hn::Zero(kTag);
    Vector block_rest = hn::Zero(kTag);
    for_each_vector(count, [&](auto part) HWY_ATTR {
      const Vector shifted = hn::Sub(part.load(x + start), hn::Set(kTag, maximum));
      add_power(part.zero_beyond(math::exp_nonpositive(kTag, shifted)), block_ones, block_rest);
    });
    further_ones += hn::ReduceSum(kTag, block_ones);
    rest += hn::ReduceSum(kTag, block_rest);
  });
  return std::log1p(static_cast<float>(further_ones + rest));
}

HWY_INLINE void scale_row(float* y, int64_t length, float factor) {
  for_each_vector(length, [&](auto part) HWY_ATTR {
    part.store(hn::Mul(part.load(y), hn::Set(kTag, factor)), y);
  });
}

void softmax_rows(const float* x, float* y, int64_t rows, int64_t length, SoftmaxResult result) {
  for (int64_t row = 0; row < rows; ++row, x += length, y += length) {
    const float maximum = row_maximum(x, length);
    if (result == SoftmaxResult::probabilities) {
      scale_row(y, length, 1 / exponentiate(x, y, length, maximum));
      continue;
    }

    const Vector logarithm = hn::Set(kTag, log_of_powers(x, length, maximum));
    for_each_vector(length, [&](auto part) HWY_ATTR {
      part.store(hn::Sub(hn::Sub(part.load(x), hn::Set(kTag, maximum)), logarithm), y);
    });
  }
}

/// The most columns whose maxima and sums are kept at once.
constexpr int64_t kStripColumns = 256;

/// How many rows are summed in float32, before their sums are added in float64.
constexpr int64_t kStripBlockRows = 64;

/// Writes e^(x - maxima) down some columns, and their sums less 1.
void exponentiate_strip(const float* x, float* y, int64_t columns, int64_t length, int64_t stride,
                        const float* maxima, float* excesses) {
  double further_ones[kStripColumns];
  double rest[kStripColumns];
  std::fill_n(further_ones, columns, -1.0);
  std::fill_n(rest, columns, 0.0);

  for (int64_t first = 0; first < length; first += kStripBlockRows) {
    HWY_ALIGN float block_ones[kStripColumns];
    HWY_ALIGN float block_rest[kStripColumns];
    std::fill_n(block_ones, columns, 0.0F);
    std::fill_n(block_rest, columns, 0.0F);
    for (int64_t row = first; row < std::min(first + kStripBlockRows, length); ++row) {
      for_each_vector(columns, [&](auto part) HWY_ATTR {
        const Vector power =
            math::exp_nonpositive(kTag, hn::Sub(part.load(x + (row * stride)), part.load(maxima)));
        Vector ones = part.load(block_ones);
        Vector others = part.load(block_rest);
        add_power(power, ones, others);
        part.store(power, y + (row * stride));
        part.store(ones, block_ones);
        part.store(others, block_rest);
      });
    }
    for (int64_t column = 0; column < columns; ++column) {
      further_ones[column] += block_ones[column];
      rest[column] += block_rest[column];
    }
  }

  for (int64_t column = 0; column < columns; ++column) {
    excesses[column] = static_cast<float>(further_ones[column] + rest[column]);
  }
}

void softmax_strip(const float* x, float* y, int64_t columns, int64_t length, int64_t stride,
                   SoftmaxResult result) {
  HWY_ALIGN float maxima[kStripColumns];
  HWY_ALIGN float excesses[kStripColumns];
  std::fill_n(maxima, columns, -INFINITY);
  const auto for_each_part = [&](const auto& visit) HWY_ATTR {
    for (int64_t row = 0; row < length; ++row) {
      for_each_vector(columns, [&](auto part) HWY_ATTR {
        visit(part, x + (row * stride), y + (row * stride));
      });
    }
  };

  for_each_part([&](auto part, const float* from, float*)
                    HWY_ATTR { part.store(hn::Max(part.load(maxima), part.load(from)), maxima); });
  exponentiate_strip(x, y, columns, length, stride, maxima, excesses);

  if (result == SoftmaxResult::probabilities) {
    for_each_part([&](auto part, const float*, float* to) HWY_ATTR {
      part.store(hn::Div(part.load(to), hn::Add(part.load(excesses), hn::Set(kTag, 1.0F))), to);
    });
    return;
  }

  HWY_ALIGN float logarithms[kStripColumns];
  for_each_vector(columns, [&](auto part) HWY_ATTR {
    part.store(math::log1p(kTag, part.load(excesses)), logarithms);
  });
  for_each_part([&](auto part, const float* from, float* to) HWY_ATTR {
    part.store(hn::Sub(hn::Sub(part.load(from), part.load(maxima)), part.load(logarithms)), to);
  });
}

void softmax_columns(const float* x, float* y, int64_t columns, int64_t length, int64_t stride,
                     SoftmaxResult result) {
  for (int64_t first = 0; first < columns; first += kStripColumns) {
    softmax_strip(x + first, y + first, std::min(kStripColumns, columns - first), length, stride,
                  result);
  }
}

/// Whether each of a part's flags is set.
template <typename Part>
HWY_INLINE auto are_set(Part part, const bool* flags) {
  const hn::Rebind<uint8_t, Tag> bytes;
  const hn::RebindToSigned<Tag> integers;
  const auto loaded =
      hn::LoadN(bytes, reinterpret_cast<const uint8_t*>(flags) + part.start, part.count);
  return hn::RebindMask(kTag, hn::Ne(hn::PromoteTo(integers, loaded), hn::Zero(integers)));
}

/// Whether each of a part's places lies in a span.
template <typename Part>
HWY_INLINE auto are_within(Part part, Interval span) {
  const auto before = [&](int64_t place) HWY_ATTR {
    return hn::FirstN(kTag, std::clamp<int64_t>(place - part.start, 0, kLanes));
  };
  return hn::AndNot(before(span.start), before(span.stop));
}

/// Scales and masks a row of scores, and returns its maximum.
HWY_INLINE float mask_row(const Scores& scores, int64_t index) {
  float* row = scores.data + (index * scores.length);
  const float* mask = scores.mask.row(index);
  const bool* visible = scores.visible.row(index);
  const float* fill = scores.fill.row(index);
  const float* factor = scores.factor.row(index);
  const Interval span = scores.spans == nullptr ? Interval{0, scores.length} : scores.spans[index];

  const Vector never = hn::Neg(hn::Inf(kTag));
  Vector maxima = hn::Set(kTag, std::numeric_limits<float>::lowest());
  for_each_vector(scores.length, [&](auto part) HWY_ATTR {
    Vector addend = mask == nullptr ? hn::Zero(kTag) : part.load(mask);
    if (part.start < span.start || part.start + kLanes > span.stop) {
      addend = hn::IfThenElse(are_within(part, span), addend, never);
    }
    const Vector scale = hn::Set(kTag, scores.scale);
    Vector score = factor == nullptr
                       ? hn::MulAdd(part.load(row), scale, addend)
                       : hn::MulAdd(hn::Mul(part.load(row), scale), part.load(factor), addend);
    if (visible != nullptr) {
      score = hn::IfThenElse(are_set(part, visible), score, part.load(fill));
    }
    part.store(score, row);
    maxima = hn::Max(maxima, part.fill_beyond(score, never));
  });
  return hn::ReduceMax(kTag, maxima);
}

HWY_INLINE void zero_hidden(float* weights, const bool* visible, int64_t length) {
  for_each_vector(length, [&](auto part) HWY_ATTR {
    part.store(hn::IfThenElseZero(are_set(part, visible), part.load(weights)), weights);
  });
}

/// Each step is taken for this many rows in turn, so that short rows overlap in the processor.
constexpr int64_t kRowsAtOnce = 8;

void weigh_scores(const Scores& given) {
  const Scores scores = given;
  const int64_t length = scores.length;
  for (int64_t first = 0; first < scores.rows; first += kRowsAtOnce) {
    const int64_t rows = std::min(kRowsAtOnce, scores.rows - first);
    float* const data = scores.data + (first * length);
    RowTotal totals[kRowsAtOnce];

    for (int64_t row = 0; row < rows; ++row) {
      totals[row].maximum = mask_row(scores, first + row);
    }
    for (int64_t row = 0; row < rows; ++row) {
      float* powers = data + (row * length);
      totals[row].sum = exponentiate(powers, powers, length, totals[row].maximum);
    }
    for (int64_t row = 0; row < rows; ++row) {
      float* weights = data + (row * length);
      if (scores.zero_masked_rows && !(totals[row].sum > 0)) {
        std::fill_n(weights, length, 0.0F);
      } else {
        scale_row(weights, length, 1 / totals[row].sum);
      }
      if (scores.zero_hidden) {
        zero_hidden(weights, scores.visible.row(first + row), length);
      }
    }
    if (scores.totals != nullptr) {
      std::copy_n(totals, rows, scores.totals + first);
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
