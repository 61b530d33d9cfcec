#pragma once

#include <optional>
#include <string>
#include <vector>

#include "opctl/check/child_process.hpp"
#include "opctl/check/explorer.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {

/// The work of a child process on an operator.
class Examiner {
 public:
  Examiner(const Subject& subject, const Send& send) : subject_(subject), send_(send) {}

  /// Checks the example, and the cases that follow from it. Some must come to each kernel that one
  /// of the `plugins` gives another's operator.
  void search(const Effort& effort, const std::vector<std::string>& plugins);

  /// Checks one case.
  void replay(const std::string& text);

  /// Reports ever simpler cases that violate `property`.
  void shrink(const std::string& text, const std::string& property);

 private:
  struct Verdict {
    Reception reception = Reception::refused;
    std::optional<Violation> violation = std::nullopt;
  };

  /// Checks a case up to its first violation.
  Verdict examine(const Case& call);

  /// Examines a case and reports its violation.
  Reception attempt(const Case& call);

  void check_example(const Case& example);
  void report(const Violation& violation);

  const Subject& subject_;
  const Send& send_;
  Budget budget_;
};

}  // namespace tenon::opctl::check
