#pragma once

#include <string>
#include <vector>

#include "opctl/check/supervisor.hpp"

namespace tenon::opctl::check {

/// What a report calls a target.
std::string title_of(const Target& target);

/// Such as "3 operators and 1 rewrite".
std::string targets_text(const std::vector<Result>& results);

/// Writes a target's line and its findings to stdout. The request is the user's own.
void print_result(const Request& request, const Result& result, size_t name_width);

/// Such as "3 operators, 510 cases, 1 finding".
std::string summary_of(const std::vector<Result>& results);

void print_results_as_json(const Request& request, const std::vector<Result>& results);

}  // namespace tenon::opctl::check
