// What a convolution does to its sums on their way to memory.
// It is compiled once per instruction set: include it after hwy/foreach_target.h.
#if defined(TENON_NN_CONV_EPILOGUE_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_NN_CONV_EPILOGUE_INL_HPP
#undef TENON_NN_CONV_EPILOGUE_INL_HPP
#else
#define TENON_NN_CONV_EPILOGUE_INL_HPP
#endif

#include "conv_operands.hpp"
#include "simd/math-inl.hpp"
#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {

/// The bias of a part of the filters from `first` on, or zeros.
template <typename Part>
HWY_INLINE Vector load_bias(const ConvOperands& operands, Part part, int64_t first) {
  return operands.bias == nullptr ? hn::Zero(kTag) : part.load(operands.bias + first);
}

/// Adds the residual to sums that hold the bias, clips them, and stores them as a part of the
/// output from `place` on.
template <typename Part>
HWY_INLINE void store_sums(const ConvOperands& operands, Part part, int64_t place, Vector sums) {
  namespace math = simd::HWY_NAMESPACE;
  if (operands.residual != nullptr) {
    sums = hn::Add(sums, part.load(operands.residual + place));
  }
  part.store(math::at_most(kTag, math::at_least(kTag, sums, operands.low), operands.high),
             operands.output + place);
}

}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
