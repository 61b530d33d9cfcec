#pragma once

#include <tenon/abi.h>

#include <cstddef>

namespace tenon::detail {

inline constexpr int kMaxRank = TENON_MAX_RANK;
inline constexpr int kMaxGraphNesting = 64;
inline constexpr size_t kMaxNodes = 10'000'000;

/// The most outputs of one call.
inline constexpr int kMaxOutputs = 1 << 16;

/// How deep decompositions may nest. Only one that leads back to itself comes near this.
inline constexpr int kMaxDecompositionDepth = 4 * kMaxGraphNesting;

}  // namespace tenon::detail
