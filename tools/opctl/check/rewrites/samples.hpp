#pragma once

#include <string>
#include <vector>

#include "opctl/check/random.hpp"
#include "opctl/check/rewrites/network.hpp"

namespace tenon::opctl::check {

/// Calls of all of a runtime's operators, from which networks are put together.
class Samples {
 public:
  /// The operators of `plugin` come first.
  Samples(const Runtime& runtime, const std::string& plugin, Random& random);

  /// Lone calls of these operators, and the written-out layers and decompositions that may lead to
  /// one: a rule often finds one of those.
  [[nodiscard]] std::vector<Network> seeds(const std::vector<std::string>& anchors) const;

  /// The network with a call of each operator in place of a leaf.
  [[nodiscard]] std::vector<Network> growths(const Network& network, int leaf) const;

  /// The network with calls of the commonest operators in place of two leaves. A rule that seeks
  /// both producers at once shows no sign of having found one.
  [[nodiscard]] std::vector<Network> joint_growths(const Network& network, int first,
                                                   int second) const;

 private:
  struct Sample {
    Operator op;
    Case call;

    /// Whether a written-out layer calls its operator, and it is that one's first sample.
    bool is_common = false;
  };

  void add(const Operator& op);

  /// The sample on a first input of this type, which the inputs that were like that one follow.
  [[nodiscard]] Case fitted(const Sample& sample, const Operand& type) const;

  /// The network with the sample as it is for a leaf, and the leaves like that one of its type.
  [[nodiscard]] std::optional<Network> around(const Sample& sample, Network network,
                                              int leaf) const;

  /// The network with the sample for a leaf, on inputs like that leaf.
  [[nodiscard]] Network grown(Network network, int leaf, const Sample& sample) const;

  const Runtime& runtime_;
  Random& random_;
  std::vector<Network> layers_;
  std::vector<Sample> samples_;
};

}  // namespace tenon::opctl::check
