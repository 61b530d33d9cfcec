#pragma once

#include <string>
#include <tenon/core/schema.hpp>
#include <vector>

namespace tenon::generate {

/// A header with a typed function for each of these operators.
std::string wrapper_header(const std::vector<Schema>& schemas);

}  // namespace tenon::generate
