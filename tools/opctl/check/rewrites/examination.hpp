#pragma once

#include "opctl/check/supervisor.hpp"

namespace tenon::opctl::check {

/// The work of a child process on a rewrite: it looks for graphs that the rule applies to, and
/// compares what they give with and without it.
void examine_rewrite(const Request& request, const Target& target, const Send& send);

}  // namespace tenon::opctl::check
