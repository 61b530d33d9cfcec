#pragma once

#include <string>
#include <string_view>
#include <tenon/core/error.hpp>
#include <vector>

#include "call/hooks.hpp"

namespace tenon::detail {

/// What an error says of the call in which it happened.
struct CallSite {
  /// An input whose type is empty is absent.
  struct Input {
    std::string type;
    std::string origin = {};
  };

  const OperatorState* op;
  std::string_view node = {};
  std::vector<Input> inputs = {};
  std::vector<std::string> notes = {};
};

/// A call on inputs whose unknown sizes have no names.
CallSite site_of(const OperatorState& op, Inputs inputs);

/// Throws the exception being handled again, as an error of that call. One that already names an
/// operator, inside a decomposition or subgraph, keeps its operator and cause.
[[noreturn]] void rethrow_at(const CallSite& site);

}  // namespace tenon::detail
