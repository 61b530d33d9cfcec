#pragma once

#include <algorithm>
#include <cstring>

#include "base/raise.hpp"

namespace tenon::detail {

/// A copy of a struct that a plugin filled, whichever version of the header it was built with.
template <typename Struct>
Struct read_struct(const Struct* given) {
  if (given == nullptr || given->struct_size == 0) {
    blame_plugin("it passed a struct that is null, or whose struct_size is not set");
  }

  Struct copy{};
  std::memcpy(&copy, given, std::min<size_t>(given->struct_size, sizeof(Struct)));
  copy.struct_size = sizeof(Struct);
  return copy;
}

}  // namespace tenon::detail
