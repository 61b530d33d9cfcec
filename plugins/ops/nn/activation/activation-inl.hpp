// Runs the steps of an activation on whole batches of vectors.
// It is compiled once per instruction set: include it after hwy/foreach_target.h.
#if defined(TENON_NN_ACTIVATION_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_NN_ACTIVATION_INL_HPP
#undef TENON_NN_ACTIVATION_INL_HPP
#else
#define TENON_NN_ACTIVATION_INL_HPP
#endif

#include <span>

#include "step.hpp"
#include "vector_loop-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {

/// So many vectors take each step together, which repays the choice of it.
inline constexpr int kBatchVectors = 12;
inline constexpr int64_t kBatchLength = kBatchVectors * kLanes;

/// Takes the batches that hold the first so many elements through the steps, in place.
void activate_batches(std::span<const Step> steps, float* first, int64_t count);

}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
