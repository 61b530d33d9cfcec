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

  /// Lone calls of these operators, and the decompositions of all: a rule often finds one of those.
  [[nodiscard]] std::vector<Network> seeds(const std::vector<std::string>& anchors) const;

  /// The network with a call of each operator in place of a leaf.
  [[nodiscard]] std::vector<Network> growths(const Network& network, int leaf) const;

 private:
  struct Sample {
    Operator op;
    Case call;
  };

  void add(const Operator& op);

  /// The sample on a first input of this type, which the inputs that were like that one follow.
  [[nodiscard]] Case fitted(const Sample& sample, const Operand& type) const;

  /// The network with the sample as it is for a leaf, and the leaves like that one of its type.
  [[nodiscard]] std::optional<Network> around(const Sample& sample, Network network,
                                              int leaf) const;

  const Runtime& runtime_;
  Random& random_;
  std::vector<Sample> samples_;
};

}  // namespace tenon::opctl::check
