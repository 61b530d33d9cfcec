/// The decomposition of a layer, which writes out each step.
#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

#include "activation.hpp"

namespace tenon::recurrent {

/// What one step is built from.
class CellBuilder {
 public:
  explicit CellBuilder(const sdk::DecomposeContext& ctx);

  [[nodiscard]] const sdk::DecomposeContext& call() const { return ctx_; }

  /// The columns of some neighbouring gates. An absent value stays absent.
  [[nodiscard]] sdk::Value columns(sdk::Value all, int64_t first, int64_t count = 1) const;

  /// What a state adds to some neighbouring gates.
  [[nodiscard]] sdk::Value fed_back(sdk::Value state, int64_t first, int64_t count) const;

  /// One of the layer's activations, by its place in the list.
  [[nodiscard]] const Activation& activation(int number) const { return activations_[number]; }

  /// That activation of a sum, once it is clipped.
  [[nodiscard]] sdk::Value gate(int number, sdk::Value sum) const;

  /// 1 - gate(0, sum), which keeps its digits where a sigmoid is near 1.
  [[nodiscard]] sdk::Value complement(sdk::Value sum) const;

 private:
  const sdk::DecomposeContext& ctx_;
  int64_t hidden_size_;
  std::vector<Activation> activations_;
  sdk::Value recurrence_;
};

/// Gives the next states, the hidden one first. `driven` is what the step's input adds to the
/// gates.
using Advance = sdk::Values (*)(const CellBuilder& cell, sdk::Value driven,
                                const sdk::Values& states);

/// Sets the outputs of a layer that has one or two states.
void unroll(sdk::DecomposeContext& ctx, int state_count, Advance advance);

}  // namespace tenon::recurrent
