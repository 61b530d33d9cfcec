#pragma once

#include <tenon/abi.h>

#include <tenon/core/runtime.hpp>
#include <tenon/core/schema.hpp>

namespace tenon::detail {

/// Copies an operator's schema, or throws the rule that its definition breaks.
Schema read_schema(const PluginInfo& plugin, const TenonOperatorDef& definition);

}  // namespace tenon::detail
