#include "gemm/dots.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gemm/dots_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "simd/halves-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::gemm::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// So many vectors of a column are added up side by side, to hide the latency of each sum.
constexpr int kChains = 4;

template <typename Weight>
float dot(const float* row, const Weight* column, int64_t depth) {
  const hn::ScalableTag<float> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  const auto add_terms = [&](auto sum, int64_t step) HWY_ATTR {
    return hn::MulAdd(hn::LoadU(tag, row + step),
                      simd::HWY_NAMESPACE::load_widened(tag, column + step), sum);
  };

  hn::Vec<decltype(tag)> sums[kChains] = {hn::Zero(tag), hn::Zero(tag), hn::Zero(tag),
                                          hn::Zero(tag)};
  int64_t step = 0;
  for (; step + (kChains * lanes) <= depth; step += kChains * lanes) {
    HWY_UNROLL(kChains)
    for (int chain = 0; chain < kChains; ++chain) {
      sums[chain] = add_terms(sums[chain], step + (chain * lanes));
    }
  }
  for (; step + lanes <= depth; step += lanes) {
    sums[0] = add_terms(sums[0], step);
  }

  float total = hn::ReduceSum(tag, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
  for (; step < depth; ++step) {
    total += row[step] * float{column[step]};
  }
  return total;
}

template <typename Weight>
void write_dots_of(const Product& product, const Weights& right) {
  const float* bias = product.epilogue.bias;
  for (int64_t column = 0; column < product.columns; ++column) {
    const Weight* weights = static_cast<const Weight*>(right.data) + (column * right.column_stride);
    for (int64_t row = 0; row < product.rows; ++row) {
      product.output[(row * product.output_stride) + column] =
          dot(product.left + (row * product.left_stride), weights, product.depth) +
          (bias == nullptr ? 0 : bias[column]);
    }
  }
}

void write_dots(const Product& product, const Weights& right) {
  if (right.dtype == sdk::DType::float32) {
    write_dots_of<float>(product, right);
  } else if (right.dtype == sdk::DType::float16) {
    write_dots_of<sdk::Float16>(product, right);
  } else {
    write_dots_of<sdk::BFloat16>(product, right);
  }
}

}  // namespace
}  // namespace tenon::gemm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::gemm {

HWY_EXPORT(write_dots);

void write_dots(const Product& product, const Weights& right) {
  HWY_DYNAMIC_DISPATCH(write_dots)(product, right);
}

}  // namespace tenon::gemm
#endif
