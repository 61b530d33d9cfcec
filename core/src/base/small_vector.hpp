#pragma once

#include <boost/container/small_vector.hpp>
#include <cstddef>
#include <span>

namespace tenon::detail {

/// A vector whose first elements need no heap.
template <typename T, size_t kInline = 8>
using SmallVector = boost::container::small_vector<T, kInline>;

/// Boost's iterators are not marked contiguous, so a span has to be asked for.
template <typename Vector>
auto span_of(Vector& vector) {
  return std::span(vector.data(), vector.size());
}

}  // namespace tenon::detail
