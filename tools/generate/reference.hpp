#pragma once

#include <string>
#include <tenon/core/schema.hpp>
#include <vector>

namespace tenon::generate {

/// A Markdown page on these operators, with a section for each plugin.
std::string reference_page(const std::vector<Schema>& schemas);

}  // namespace tenon::generate
