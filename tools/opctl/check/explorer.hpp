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

  /// The most graphs to try on a rewrite.
  int graphs = 20000;
};

/// What an operator makes of a case.
enum class Reception : uint8_t {
  refused,   ///< By its hooks, or it is too large.
  rejected,  ///< For its elements.
  taken,
};

using Attempt = std::function<Reception(const Case&)>;

/// Makes cases for an operator. It starts from the example, or else from guesses, tries each change
/// of that, and then changes accepted cases at random.
void explore(const Subject& subject, const std::optional<Case>& example, const Effort& effort,
             const Attempt& attempt);

}  // namespace tenon::opctl::check
