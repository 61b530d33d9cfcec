#pragma once

#include <memory>
#include <vector>

#include "opctl/check/judge.hpp"
#include "opctl/check/rewrites/network.hpp"
#include "opctl/check/runner.hpp"

namespace tenon::opctl::check {

/// Compiles networks with and without one rewrite. All others stay, as it may need their work.
class RewriteComparison {
 public:
  RewriteComparison(const Settings& settings, const std::string& plugin, const std::string& name);

  [[nodiscard]] const Runtime& runtime() const { return runtime_; }

  /// The operators on whose calls it is tried.
  [[nodiscard]] const std::vector<std::string>& anchors() const { return anchors_; }

  /// What the rule does while a network is compiled, by operator; nothing if that fails.
  [[nodiscard]] std::optional<std::vector<std::pair<std::string, RewriteAttempt>>> attempts_on(
      const BuiltNetwork& built) const;

  /// Nothing if the network fails without the rule, or is not valid.
  [[nodiscard]] std::optional<Judgement> compare(const Network& network) const;

 private:
  [[nodiscard]] Outcome run(const Network& network, bool is_rewritten) const;
  [[nodiscard]] Evidence evidence_of(const Network& network) const;
  [[nodiscard]] std::optional<Arrays> exact_outputs(Network network, const Arrays& types) const;

  std::shared_ptr<Watcher> watcher_;
  Runtime runtime_;
  std::vector<std::string> anchors_;
  CompileOptions options_;
};

}  // namespace tenon::opctl::check
