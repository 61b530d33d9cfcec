#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon {

/// Text from a file, made safe for a terminal: control characters and bytes that are not UTF-8 are
/// written as escapes.
std::string printable(std::string_view text);

/// "; did you mean 'x'?" for the candidate nearest to a mistyped name, or nothing if none is near.
std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace tenon
