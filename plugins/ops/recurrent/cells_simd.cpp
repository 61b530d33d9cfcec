#include "cells_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cells_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::recurrent::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

using Tag = hn::ScalableTag<float>;
using Vector = hn::Vec<Tag>;

constexpr Tag kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

/// The place of one vector in each of the rows that a cell reads and writes.
struct Lanes {
  int64_t start;
  int64_t size;

  HWY_INLINE Vector load(const float* row) const {
    return hn::LoadN(kTag, row + start, size - start);
  }

  HWY_INLINE void store(Vector values, float* row) const {
    hn::StoreN(values, kTag, row + start, size - start);
  }

  HWY_INLINE Vector gate(const float* sums) const { return math::sigmoid(kTag, load(sums)); }
};

void tanh_cell(const float* sums, float* hidden, int64_t size) {
  for (Lanes at{.start = 0, .size = size}; at.start < size; at.start += kLanes) {
    at.store(math::tanh(kTag, at.load(sums)), hidden);
  }
}

void lstm_cell(const LstmSums& sums, float* cell, float* hidden, int64_t size) {
  for (Lanes at{.start = 0, .size = size}; at.start < size; at.start += kLanes) {
    const Vector added = hn::Mul(at.gate(sums.input), math::tanh(kTag, at.load(sums.candidate)));
    const Vector next = hn::MulAdd(at.gate(sums.forget), at.load(cell), added);
    at.store(next, cell);
    at.store(hn::Mul(at.gate(sums.output), math::tanh(kTag, next)), hidden);
  }
}

void apply_gate(const float* sums, const float* values, float* gated, int64_t size) {
  for (Lanes at{.start = 0, .size = size}; at.start < size; at.start += kLanes) {
    at.store(hn::Mul(at.gate(sums), at.load(values)), gated);
  }
}

void gru_cell(const float* sums, const float* driven, const float* recalled, float* hidden,
              int64_t size) {
  for (Lanes at{.start = 0, .size = size}; at.start < size; at.start += kLanes) {
    const Vector candidate = math::tanh(kTag, hn::Add(at.load(driven), at.load(recalled)));
    const Vector admitted = hn::Mul(math::sigmoid(kTag, hn::Neg(at.load(sums))), candidate);
    at.store(hn::MulAdd(at.gate(sums), at.load(hidden), admitted), hidden);
  }
}

}  // namespace
}  // namespace tenon::recurrent::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::recurrent {

HWY_EXPORT(tanh_cell);
HWY_EXPORT(lstm_cell);
HWY_EXPORT(apply_gate);
HWY_EXPORT(gru_cell);

void tanh_cell(const float* sums, float* hidden, int64_t size) {
  HWY_DYNAMIC_DISPATCH(tanh_cell)(sums, hidden, size);
}

void lstm_cell(const LstmSums& sums, float* cell, float* hidden, int64_t size) {
  HWY_DYNAMIC_DISPATCH(lstm_cell)(sums, cell, hidden, size);
}

void apply_gate(const float* sums, const float* values, float* gated, int64_t size) {
  HWY_DYNAMIC_DISPATCH(apply_gate)(sums, values, gated, size);
}

void gru_cell(const float* sums, const float* driven, const float* recalled, float* hidden,
              int64_t size) {
  HWY_DYNAMIC_DISPATCH(gru_cell)(sums, driven, recalled, hidden, size);
}

}  // namespace tenon::recurrent
#endif
