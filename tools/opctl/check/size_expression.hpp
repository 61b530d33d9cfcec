#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tenon/core/shape.hpp>

namespace tenon::opctl::check {

using SizeValues = std::map<std::string, int64_t, std::less<>>;

/// The number that an inferred size stands for, unless it has a name that `values` lacks or
/// overflows.
std::optional<int64_t> evaluate(const Size& size, const SizeValues& values);

}  // namespace tenon::opctl::check
