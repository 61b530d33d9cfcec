#include "attention_simd.hpp"

#include <algorithm>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "attention/attention_simd.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::attention::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using nn::HWY_NAMESPACE::for_each_vector;
using nn::HWY_NAMESPACE::kLanes;
using nn::HWY_NAMESPACE::kTag;
using nn::HWY_NAMESPACE::Vector;

/// So many tokens are taken together, which keeps as many sums apart.
constexpr int64_t kTileTokens = 4;

/// A cache is read from main memory, and so is asked for this many tokens ahead.
constexpr int64_t kTokensAhead = 8;
constexpr int64_t kLineFloats = 16;

/// Calls `visit.operator()<kCount>(token, row, first)` for each tile of tokens and each row of the
/// query's heads, in the order of memory. `first` is that row's head in the tile's first token.
template <typename Visit>
HWY_INLINE void for_each_tile(const TokenRows& rows, const Visit& visit) {
  const auto visit_heads = [&]<int64_t kCount>(int64_t token) HWY_ATTR {
    for (int64_t head = 0; head < rows.heads; ++head) {
      const float* first = rows.data + (token * rows.token_stride) + (head * rows.head_stride);
      for (int64_t ahead = kTokensAhead; ahead < kTokensAhead + kCount; ++ahead) {
        for (int64_t feature = 0; feature < rows.features; feature += kLineFloats) {
          hwy::Prefetch(first + (ahead * rows.token_stride) + feature);
        }
      }
      for (int64_t row = head * rows.group; row < (head + 1) * rows.group; ++row) {
        visit.template operator()<kCount>(token, row, first);
      }
    }
  };

  int64_t token = 0;
  for (; token + kTileTokens <= rows.tokens; token += kTileTokens) {
    visit_heads.template operator()<kTileTokens>(token);
  }
  for (; token < rows.tokens; ++token) {
    visit_heads.template operator()<1>(token);
  }
}

void score_keys(const TokenRows& given, const float* queries, float* scores) {
  const TokenRows keys = given;
  for_each_tile(keys, [&]<int64_t kCount>(int64_t token, int64_t row, const float* first) HWY_ATTR {
    Vector sums[kCount];
    HWY_UNROLL(4)
    for (int64_t index = 0; index < kCount; ++index) {
      sums[index] = hn::Zero(kTag);
    }
    for_each_vector(keys.features, [&](auto part) HWY_ATTR {
      const Vector query = part.load(queries + (row * keys.features));
      HWY_UNROLL(4)
      for (int64_t index = 0; index < kCount; ++index) {
        sums[index] =
            hn::MulAdd(query, part.load(first + (index * keys.token_stride)), sums[index]);
      }
    });
    HWY_UNROLL(4)
    for (int64_t index = 0; index < kCount; ++index) {
      scores[(row * keys.tokens) + token + index] = hn::ReduceSum(kTag, sums[index]);
    }
  });
}

void sum_weighted(const TokenRows& given, const float* weights, float* sums) {
  const TokenRows values = given;
  std::fill_n(sums, values.heads * values.group * values.features, 0.0F);
  for_each_tile(
      values, [&]<int64_t kCount>(int64_t token, int64_t row, const float* first) HWY_ATTR {
        Vector factors[kCount];
        HWY_UNROLL(4)
        for (int64_t index = 0; index < kCount; ++index) {
          factors[index] = hn::Set(kTag, weights[(row * values.tokens) + token + index]);
        }
        for_each_vector(values.features, [&](auto part) HWY_ATTR {
          // A tile is summed by itself, which spares the running sum most of its roundings.
          Vector sum = hn::Zero(kTag);
          HWY_UNROLL(4)
          for (int64_t index = 0; index < kCount; ++index) {
            sum = hn::MulAdd(factors[index], part.load(first + (index * values.token_stride)), sum);
          }
          float* total = sums + (row * values.features);
          part.store(hn::Add(part.load(total), sum), total);
        });
      });
}

void scale_floats(const float* x, int64_t count, float factor, float* y) {
  for_each_vector(count, [&](auto part) HWY_ATTR {
    part.store(hn::Mul(part.load(x), hn::Set(kTag, factor)), y);
  });
}

void add_scaled(const float* x, int64_t count, float factor, float* y) {
  for_each_vector(count, [&](auto part) HWY_ATTR {
    part.store(hn::MulAdd(part.load(x), hn::Set(kTag, factor), part.load(y)), y);
  });
}

// As integers, magnitudes keep their order, and a NaN lies beyond infinity.
float greatest_magnitude(const float* x, int64_t count) {
  const hn::RebindToSigned<nn::HWY_NAMESPACE::Tag> integers;
  auto greatest = hn::Zero(integers);
  for_each_vector(count, [&](auto part) HWY_ATTR {
    greatest = hn::Max(greatest, hn::BitCast(integers, hn::Abs(part.load(x))));
  });
  return std::bit_cast<float>(hn::ReduceMax(integers, greatest));
}

int64_t length_without_tail(const float* row, int64_t length, float threshold) {
  const Vector bound = hn::Set(kTag, threshold);
  while (length >= kLanes &&
         hn::AllTrue(kTag, hn::Le(hn::LoadU(kTag, row + length - kLanes), bound))) {
    length -= kLanes;
  }
  while (length > 0 && row[length - 1] <= threshold) {
    --length;
  }
  return length;
}

}  // namespace
}  // namespace tenon::nn::attention::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn::attention {

HWY_EXPORT(score_keys);
HWY_EXPORT(sum_weighted);
HWY_EXPORT(scale_floats);
HWY_EXPORT(add_scaled);
HWY_EXPORT(greatest_magnitude);
HWY_EXPORT(length_without_tail);

void score_keys(const TokenRows& keys, const float* queries, float* scores) {
  HWY_DYNAMIC_DISPATCH(score_keys)(keys, queries, scores);
}

void sum_weighted(const TokenRows& values, const float* weights, float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_weighted)(values, weights, sums);
}

void scale_floats(const float* x, int64_t count, float factor, float* y) {
  HWY_DYNAMIC_DISPATCH(scale_floats)(x, count, factor, y);
}

void add_scaled(const float* x, int64_t count, float factor, float* y) {
  HWY_DYNAMIC_DISPATCH(add_scaled)(x, count, factor, y);
}

float greatest_magnitude(const float* x, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(greatest_magnitude)(x, count);
}

int64_t length_without_tail(const float* row, int64_t length, float threshold) {
  return HWY_DYNAMIC_DISPATCH(length_without_tail)(row, length, threshold);
}

}  // namespace tenon::nn::attention
#endif
