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
  /// It checks what the `plugins` give the operator.
  Examiner(const Subject& subject, const std::vector<std::string>& plugins, const Send& send);

  /// Checks the example, and the cases that follow from it. Some must come to each kernel that is
  /// for another plugin's operator.
  void search(const Effort& effort);

  /// Checks one case.
  void replay(const std::string& text);

  /// Reports ever simpler cases that violate `property`.
  void shrink(const std::string& text, const std::string& property);

  /// Checks a case for a race on first use. No other call may have been made.
  void race_first(const std::string& text, uint64_t seed);

  /// Sends a digest of what a case and each of its twins gives, in one of the orders.
  void digest_twins(const std::string& text, size_t order);

 private:
  struct Verdict {
    Reception reception = Reception::refused;
    std::optional<Violation> violation = std::nullopt;
  };

  /// Checks a case up to its first violation.
  Verdict examine(const Case& call);

  /// Examines a case and reports its violation.
  Reception attempt(const Case& call);

  [[nodiscard]] bool is_checked(const std::string& plugin) const;

  /// Whether a kernel under check takes a trial's case, if only with constant inputs.
  [[nodiscard]] bool is_concerned(const Trial& trial) const;

  /// Tells the parent, and the search, what a case has put to the test.
  void account_for(const Trial& trial);

  void check_example(const Case& example);
  void report(const Violation& violation);

  const Subject& subject_;
  const std::vector<std::string>& plugins_;
  const Send& send_;
  Budget budget_;

  /// The size of the largest case that has shown a race. Only a larger one is reported after it.
  int64_t largest_race_ = -1;
  Reach reach_;

  /// Whether those plugins merely give some of the host's kernels to another's operator.
  bool checks_guests_alone_;
};

}  // namespace tenon::opctl::check
