#pragma once

#include <tenon/abi.h>

#include <tenon/core/schema.hpp>

#include "plugin/plugin_state.hpp"

namespace tenon::detail {

/// Copies an operator's schema, or throws the rule that its definition breaks.
Schema read_schema(const PluginState& plugin, const TenonOperatorDef& definition);

}  // namespace tenon::detail
