/// How the family's shape hooks read their inputs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::layout {

using namespace sdk;

/// The elements of an input that lists sizes or axes. One number counts as a list.
inline Dims list_input(const ShapeContext& ctx, int index, const char* name) {
  require(ctx.input(index).rank() <= 1, "'", name, "' must be a number or a vector");
  return ctx.integers(index);
}

/// The same, for a list that has no negative number.
inline Dims sizes_input(const ShapeContext& ctx, int index, const char* name) {
  const Dims sizes = list_input(ctx, index, name);
  for (const Dim size : sizes) {
    require(bounds_of(size).highest >= 0, "'", name, "' must not be negative\nit holds ", size);
  }
  return sizes;
}

/// The shape of an input that must have this rank, and learns it if it has none yet.
inline Shape input_of_rank(ShapeContext& ctx, int index, int64_t rank, const char* rule) {
  const bool has_that_rank = ctx.raw_input(index).rank == rank;
  return has_that_rank ? ctx.input(index)
                       : ctx.unify_input(index, Shape::filled(rank, Dim::unknown()), rule);
}

template <typename Range>
bool all_known(const Range& dims) {
  return std::ranges::all_of(dims, &Dim::is_known);
}

}  // namespace tenon::layout
