#pragma once

#include <unordered_map>

#include "compile/assembler.hpp"

namespace tenon::detail {

/// The calls that one plugin's kernel wins from another plugin's operator. Unless that kernel
/// yields, they are kept from all rewrites but those of its own plugin.
class Claims {
 public:
  explicit Claims(Assembler& assembler) : assembler_(assembler) {}

  /// Whether a rule must leave a node alone.
  bool bars(const Rewrite& rule, Program::Id id);

 private:
  [[nodiscard]] const PluginState* find_claimant(const Program::Node& node) const;
  [[nodiscard]] bool accepts(const Implementation& choice, const Program::Node& node,
                             DeviceState& device) const;

  Assembler& assembler_;
  std::unordered_map<Program::Id, const PluginState*> claimants_;
};

}  // namespace tenon::detail
