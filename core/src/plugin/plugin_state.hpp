#pragma once

#include <tenon/abi.h>

#include <tenon/core/runtime.hpp>

#include "base/raise.hpp"
#include "base/read_struct.hpp"
#include "plugin/manifest.hpp"

namespace tenon::detail {

class PluginSet;

/// A library that one runtime found or was given.
struct PluginState {
  RuntimeState* runtime = nullptr;
  PluginSet* owner = nullptr;
  PluginInfo info;
  Manifest manifest;

  /// The kind of error that `info.reason` is, if it was refused.
  ErrorCode refusal = ErrorCode::invalid_input;

  /// What its entry point left.
  void* state = nullptr;
  void (*release)(void*) = nullptr;
};

}  // namespace tenon::detail
