/// Calls whose results must not depend on the order in which they are made.
#pragma once

#include <string>
#include <vector>

#include "opctl/check/runner.hpp"

namespace tenon::opctl::check {

/// How many orders there are. In order 0 a case comes before its twins. In order 1 the twins with
/// other inputs come first, and in each further one those with another value of one attribute.
size_t order_count(const Schema& schema);

std::vector<Case> calls_in_order(const Subject& subject, const Case& call, size_t order);

/// A short text that tells different outputs apart.
std::string digest_of(const Outcome& outcome);

}  // namespace tenon::opctl::check
