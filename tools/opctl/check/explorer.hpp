#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "opctl/check/case.hpp"
#include "opctl/check/subject.hpp"

namespace tenon::opctl::check {

/// How far the search goes beyond the cases that are always tried.
struct Effort {
  int random_cases = 60;
  int seed = 0;
};

/// Tries a case, and returns whether the hooks accepted it.
using Attempt = std::function<bool(const Case&)>;

/// Makes cases for an operator. It starts from the example, or else from guesses, tries each change
/// of that, and then changes accepted cases at random.
void explore(const Subject& subject, const std::optional<Case>& example, const Effort& effort,
             const Attempt& attempt);

}  // namespace tenon::opctl::check
