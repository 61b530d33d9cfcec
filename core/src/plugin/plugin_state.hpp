#pragma once

#include <tenon/abi.h>

#include <algorithm>
#include <cstring>
#include <tenon/core/runtime.hpp>

#include "base/raise.hpp"
#include "plugin/manifest.hpp"

namespace tenon::detail {

/// A library that one runtime found or was given.
struct PluginState {
  RuntimeState* runtime = nullptr;
  PluginInfo info;
  Manifest manifest;

  /// The kind of error that `info.reason` is, if it was refused.
  ErrorCode refusal = ErrorCode::invalid_input;

  /// What its entry point left.
  void* state = nullptr;
  void (*release)(void*) = nullptr;
};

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
