/// The data: noisy pictures of stripes, each labelled with the direction that they run in.
#pragma once

#include <cstdint>
#include <tenon/tenon.hpp>
#include <vector>

namespace example {

inline constexpr int64_t kSide = 28;
inline constexpr int64_t kDirections = 10;

/// The images (count, 1, kSide, kSide) and labels (count,) that a seed gives for one step. Both
/// tensors are int64, of rank 0.
std::vector<tenon::Tensor> stripes(int64_t count, const tenon::Tensor& seed,
                                   const tenon::Tensor& step);

}  // namespace example
