#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::layout {

/// For each axis of a transpose's result, the axis of its input that it is.
sdk::Extents permutation_of(const sdk::Attributes& transpose, int64_t rank);

/// One value per axis, in the order of a permutation.
template <typename Result, typename Items>
Result permuted(const Items& items, const sdk::Extents& permutation) {
  Result result;
  for (const int64_t axis : permutation) {
    result.push_back(items[axis]);
  }
  return result;
}

}  // namespace tenon::layout
