/// Searches for rare cases. They look at each candidate briefly, and leave the checks to others.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "opctl/check/changes.hpp"
#include "opctl/check/random.hpp"

namespace tenon::opctl::check {

/// Is told of each case before a plugin sees it, in case that crashes.
using Announce = std::function<void(const Case&)>;

/// The first case that an edit of the change leads to and the hooks accept.
std::optional<Case> changed(const Subject& subject, const Case& call, const Change& change,
                            const Announce& announce);

/// A case with an axis so much longer that a kernel splits a loop, if there is a quick one.
std::optional<Case> grown_until_split(const Subject& subject, Case call, Axis axis,
                                      const Announce& announce);

/// The `starts` in other sizes that a choosy kernel takes, from the smallest. Fast paths ask for
/// large and round sizes, squares and single rows. The cases are yet to be filled.
std::vector<Case> cases_taken_by(const Subject& subject, const KernelInfo& kernel,
                                 std::vector<Case> starts, Random& random,
                                 const Announce& announce);

}  // namespace tenon::opctl::check
