/// The work of a child process. It announces each step, so that its parent can tell which one
/// crashed or hung.
#pragma once

#include <optional>
#include <string>

#include "opctl/check/child_process.hpp"
#include "opctl/check/explorer.hpp"
#include "opctl/check/subject.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {

/// The kinds of message, with the fields that follow.
inline constexpr const char* kCaseMessage = "case";        ///< The case's text.
inline constexpr const char* kStepMessage = "step";        ///< What is about to be checked.
inline constexpr const char* kPassMessage = "pass";        ///< Each property that the case had.
inline constexpr const char* kFindingMessage = "finding";  ///< A property, and how it is violated.

class Examiner {
 public:
  Examiner(const Subject& subject, const Send& send) : subject_(subject), send_(send) {}

  /// Checks the example, and the cases that follow from it.
  void search(const Effort& effort);

  /// Checks one case.
  void replay(const std::string& text);

  /// Reports ever simpler cases that violate `property`.
  void shrink(const std::string& text, const std::string& property);

 private:
  struct Verdict {
    bool is_accepted = false;
    std::optional<Violation> violation = std::nullopt;
  };

  /// Checks a case up to its first violation.
  Verdict examine(const Case& call);

  /// Examines a case and reports its violation. Returns whether the hooks accepted it.
  bool attempt(const Case& call);

  void check_example(const Case& example);
  void report(const Violation& violation);

  const Subject& subject_;
  const Send& send_;
};

}  // namespace tenon::opctl::check
