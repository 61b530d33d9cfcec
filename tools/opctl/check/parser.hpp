/// Reads the examples of schemas and the cases that findings print, as docs/checking.md has them.
#pragma once

#include <string_view>
#include <vector>

#include "opctl/check/case.hpp"

namespace tenon::opctl::check {

Operand parse_operand(std::string_view text);

/// Reads tensors that are separated by commas.
std::vector<Operand> parse_operands(std::string_view text);

/// Reads the arguments of a call.
Case parse_case(const Schema& schema, std::string_view text);

/// The call of a schema's example, which asks for as many outputs as it states.
Case parse_example(const Schema& schema);

}  // namespace tenon::opctl::check
