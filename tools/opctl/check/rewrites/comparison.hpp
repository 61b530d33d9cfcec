#pragma once

#include <memory>
#include <vector>

#include "opctl/check/judge.hpp"
#include "opctl/check/rewrites/network.hpp"
#include "opctl/check/runner.hpp"

namespace tenon::opctl::check {

/// What a rule does while a network is compiled.
struct Attempts {
  std::vector<std::pair<std::string, RewriteAttempt>> by_operator;
  bool has_applied = false;

  /// Whether other plugins' rules were left out, as they would have come first.
  bool is_without_rivals = false;
};

/// Compiles networks with and without one rewrite. The others stay, as it may need their work,
/// unless they take the calls that it is after.
class RewriteComparison {
 public:
  RewriteComparison(const Settings& settings, const std::string& plugin, const std::string& name);

  [[nodiscard]] const Runtime& runtime() const { return runtime_; }

  /// The operators on whose calls it is tried.
  [[nodiscard]] const std::vector<std::string>& anchors() const { return anchors_; }

  /// Nothing if the network cannot be compiled.
  [[nodiscard]] std::optional<Attempts> attempts_on(const BuiltNetwork& built) const;

  /// Nothing if the network fails without the rule, or is not valid.
  [[nodiscard]] std::optional<Judgement> compare(const Network& network,
                                                 bool is_without_rivals) const;

 private:
  [[nodiscard]] bool note_attempts(const BuiltNetwork& built, Attempts& attempts) const;
  [[nodiscard]] Outcome run(const Network& network, bool is_rewritten) const;
  [[nodiscard]] Evidence evidence_of(const Network& network) const;
  [[nodiscard]] std::optional<Arrays> with_exact_elements(Network network, Arrays written,
                                                          const Arrays& actual) const;

  std::shared_ptr<Watcher> watcher_;
  Runtime runtime_;
  std::vector<std::string> anchors_;
  CompileOptions options_;
};

}  // namespace tenon::opctl::check
