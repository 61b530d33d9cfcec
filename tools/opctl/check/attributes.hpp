#pragma once

#include <tenon/tenon.hpp>

#include "opctl/check/case.hpp"

namespace tenon::opctl::check {

/// The settings of a case as attributes, whose tensors and graphs belong to `runtime`.
Attributes attributes_of(const Runtime& runtime, const Schema& schema, const Case& call);

}  // namespace tenon::opctl::check
