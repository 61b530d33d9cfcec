#pragma once

#include <tenon/abi.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "base/extents.hpp"
#include "base/small_vector.hpp"

namespace tenon::detail {

/// What is known of one value.
struct Fact {
  TenonDType dtype = TENON_DTYPE_UNKNOWN;
  int32_t rank = TENON_RANK_UNKNOWN;
  SmallVector<TenonDim, 4> dims = {};

  /// The elements of a small integer tensor, if anything is known of them.
  std::optional<std::vector<TenonDim>> contents = {};

  [[nodiscard]] static Fact of(const TenonTensor& type) {
    return {.dtype = type.dtype,
            .rank = type.rank,
            .dims = {sizes_of(type).begin(), sizes_of(type).end()}};
  }

  /// It points into this object.
  [[nodiscard]] TenonTensor header() const { return type_header(dtype, rank, dims.data()); }
};

inline Digest digest_of(const Fact& fact) {
  Digest digest = digest_of_type(fact.header());
  if (fact.contents) {
    digest.add_bytes(fact.contents->data(), fact.contents->size() * sizeof(TenonDim));
  }
  return digest;
}

/// Whether a size or an element of it is an expression over symbols.
inline bool has_symbols(const Fact& fact) {
  return std::ranges::any_of(fact.dims, is_symbolic) ||
         (fact.contents && std::ranges::any_of(*fact.contents, is_symbolic));
}

}  // namespace tenon::detail
