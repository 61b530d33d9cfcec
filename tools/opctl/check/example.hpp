#pragma once

#include <optional>

#include "opctl/check/runner.hpp"

namespace tenon::opctl::check {

/// The call of the schema's example, if it has one. One that cannot be read is a Violation.
std::optional<Case> example_of(const Schema& schema);

/// Throws a Violation unless the example gives its stated result.
void require_stated_result(const Subject& subject, const Case& example);

}  // namespace tenon::opctl::check
