#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::indexing {

using namespace sdk;

inline constexpr DTypeSet kIndexDTypes = DType::int32 | DType::int64;

/// Turns an index that may count from the end into one from 0 up to `size`, or rejects it.
inline int64_t normalize_index(int64_t index, int64_t size) {
  require(index >= -size && index < size, "index ", index, " is out of range for size ", size);
  return index < 0 ? index + size : index;
}

/// Rejects any index into an empty axis. A kernel could not, as the output may be empty too.
inline void require_indexable(Dim size, Dim index_count) {
  require(!(size.is(0) && surely_less(0, index_count)), "an empty axis cannot be indexed");
}

/// The shape of the parts of `x` that indices pick along an axis.
Shape taken_shape(const Shape& x, const Shape& indices, int64_t axis);

/// Checks indices of any strides, and writes the offset that each run of `sizes.size()` of them
/// stands for on axes of these sizes and strides. It is serial, so the first bad one is reported.
void resolve_indices(const TensorView& indices, Ints sizes, Ints strides, int64_t* offsets);

}  // namespace tenon::indexing
