#pragma once

#include <vector>

#include "opctl/check/case.hpp"
#include "opctl/check/subject.hpp"

namespace tenon::opctl::check {

/// Cases like this one that have fewer elements or axes, or else a shorter text. The smallest comes
/// first. The hooks may reject any of them.
std::vector<Case> simplifications(const Subject& subject, const Case& call);

}  // namespace tenon::opctl::check
