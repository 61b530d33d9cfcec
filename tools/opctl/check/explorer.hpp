#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "opctl/check/case.hpp"
#include "opctl/check/scouting.hpp"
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

/// What the cases so far have put to the test.
struct Reach {
  /// The kernels under check, and how many cases each has taken.
  std::vector<KernelInfo> kernels;
  std::map<Watcher::Kernel, int> case_counts = {};

  /// Whether the workers of a long loop have raced.
  bool has_shared_loop = false;
};

/// Whoever examines the cases.
struct Examination {
  Attempt attempt;
  Announce announce;
  const Reach& reach;
};

/// Makes cases for an operator. It starts from the example, or else from guesses, tries each change
/// of that, and then changes accepted cases at random. Last it seeks what those have not reached.
void explore(const Subject& subject, const std::optional<Case>& example, const Effort& effort,
             const Examination& examination);

}  // namespace tenon::opctl::check
