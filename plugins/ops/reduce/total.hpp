#pragma once

#include <tenon/plugin.hpp>

#include "plan.hpp"

namespace tenon::reduce {

/// The dtypes that sums and products are computed in.
inline constexpr DTypeSet kTotals = DType::int64 | DType::uint64 | DType::float32 | DType::float64;

/// Like `visit_dtype` for those, but with uint64_t for both integers, so that overflow wraps.
template <typename Visitor>
void visit_total(DType dtype, Visitor visitor) {
  visit_dtype<kTotals.without(DType::int64)>(dtype == DType::int64 ? DType::uint64 : dtype,
                                             visitor);
}

/// Combines dims as that kernel combines elements: numbers wrap, where sizes would be an error.
template <typename Operation>
Dim combine_wrapping(Dim left, Dim right) {
  if (!left.is_known() || !right.is_known()) {
    return Operation::combine(left, right);
  }
  const Dim total = static_cast<int64_t>(Operation::combine(static_cast<uint64_t>(left.value()),
                                                            static_cast<uint64_t>(right.value())));
  return total.is_known() ? total : Dim::unknown();
}

}  // namespace tenon::reduce
