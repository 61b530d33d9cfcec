#pragma once

#include <tenon/abi.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <tenon/core/dtype.hpp>
#include <tenon/core/shape.hpp>

#include "base/digest.hpp"

namespace tenon::detail {

using Sizes = std::span<const int64_t>;

inline bool is_known(TenonDim dim) { return TENON_DIM_IS_KNOWN(dim); }

inline DType dtype_of(const TenonTensor& tensor) { return static_cast<DType>(tensor.dtype); }

/// Whether a number from a plugin is a dtype of this release.
inline bool is_dtype(int64_t number) { return number > 0 && number <= std::ssize(sdk::kDTypes); }

/// A tensor's sizes; none if its rank is unknown.
inline Sizes sizes_of(const TenonTensor& tensor) {
  return {tensor.shape, static_cast<size_t>(std::max(tensor.rank, 0))};
}

inline Sizes strides_of(const TenonTensor& tensor) {
  return {tensor.strides, static_cast<size_t>(std::max(tensor.rank, 0))};
}

/// Whether the rank and every size are known.
inline bool is_concrete(const TenonTensor& tensor) {
  bool concrete = tensor.rank != TENON_RANK_UNKNOWN;
  for (const TenonDim dim : sizes_of(tensor)) {
    concrete = concrete && is_known(dim);
  }
  return concrete;
}

/// Whether the rank is known, and each size is a number or an expression.
inline bool is_settled(const TenonTensor& tensor) {
  return tensor.rank != TENON_RANK_UNKNOWN &&
         std::ranges::count(sizes_of(tensor), TENON_DIM_UNKNOWN) == 0;
}

/// Whether it is an expression over symbols.
inline bool is_symbolic(TenonDim dim) { return !is_known(dim) && dim != TENON_DIM_UNKNOWN; }

inline bool is_empty(const TenonTensor& tensor) {
  bool empty = false;
  for (const TenonDim dim : sizes_of(tensor)) {
    empty = empty || dim == 0;
  }
  return empty;
}

[[noreturn]] void reject_sizes(Sizes sizes);

/// The product of sizes and `unit`. Negative sizes, and a product beyond 64 bits, are rejected.
inline int64_t checked_product(Sizes sizes, int64_t unit = 1) {
  bool overflowed = false;
  bool empty = false;
  for (const int64_t size : sizes) {
    if (size < 0) [[unlikely]] {
      reject_sizes(sizes);
    }
    empty = empty || size == 0;
    overflowed = __builtin_mul_overflow(unit, size, &unit) || overflowed;
  }
  if (overflowed && !empty) [[unlikely]] {
    reject_sizes(sizes);
  }
  return unit;
}

/// The bytes of a concrete tensor's elements.
inline int64_t bytes_of(const TenonTensor& tensor) {
  return checked_product(sizes_of(tensor), element_bytes(dtype_of(tensor)));
}

void check_rank(int64_t rank);

/// The memory that a tensor reaches, in elements from its first. `end` is past the last.
struct Reach {
  int64_t begin = 0;
  int64_t end = 0;
};

Reach reach_of(Sizes sizes, Sizes strides);

/// Whether a tensor reaches more elements than it has, as a column of a matrix does.
inline bool has_gaps(const TenonTensor& tensor) {
  const Reach reach = reach_of(sizes_of(tensor), strides_of(tensor));
  return reach.end - reach.begin > checked_product(sizes_of(tensor));
}

/// A type from hooks that ran without symbols, so that an unknown size is "?".
PartialShape partial_shape_of(const TenonTensor& tensor);

/// Such as "float32 (3, 2)".
std::string type_text(DType dtype, const PartialShape& shape);
std::string type_text(const TenonTensor& tensor);

/// Stands for a tensor's dtype and shape.
inline Digest digest_of_type(const TenonTensor& tensor) {
  Digest digest;
  digest.add((static_cast<uint64_t>(tensor.rank) << 32U) + tensor.dtype);
  for (const TenonDim dim : sizes_of(tensor)) {
    digest.add(dim);
  }
  return digest;
}

/// Stands for the type and the elements of a dense tensor in host memory.
inline Digest digest_of_elements(const TenonTensor& tensor) {
  return digest_of_type(tensor).add_bytes(tensor.data, bytes_of(tensor));
}

/// Whether it is a few integers or bools, as shapes, axes and indices into them are.
inline bool is_small_integers(const TenonTensor& tensor) {
  return (sdk::kIntegers | DType::boolean).contains(dtype_of(tensor)) && is_concrete(tensor) &&
         checked_product(sizes_of(tensor)) <= TENON_MAX_TRACKED_ELEMENTS;
}

/// A header for a type without elements. It points into `dims`.
inline TenonTensor type_header(TenonDType dtype, int32_t rank, const TenonDim* dims) {
  return {.struct_size = sizeof(TenonTensor),
          .kind = TENON_KIND_TENSOR,
          .dtype = dtype,
          .rank = rank,
          .shape = const_cast<TenonDim*>(dims),
          .strides = nullptr,
          .data = nullptr,
          .flags = 0};
}

/// Whether `actual` has the dtype of `expected`, and agrees with what is known of its shape.
bool fits(const TenonTensor& actual, const TenonTensor& expected);

}  // namespace tenon::detail
