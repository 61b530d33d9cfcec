/// What the schemas and hooks of rnn, gru and lstm have in common.
#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::recurrent {

/// Only lstm has the last two.
enum LayerInput : uint8_t {
  kSequence,
  kWeights,
  kRecurrence,
  kBias,
  kRecurrentBias,
  kLengths,
  kHidden,
  kCell,
  kPeepholes,
};

enum LayerOutput : uint8_t { kHistory, kLastHidden, kLastCell };

/// Declares the inputs up to `hidden`, the outputs up to `last_hidden`, and the shared attributes.
sdk::OperatorBuilder& add_layer(sdk::Plugin& plugin, const char* name, sdk::ShapeHook shape,
                                const char* usual_activations);

/// Checks what `add_layer` declares, and sets the shapes of all outputs. Returns that of a state.
sdk::Shape layer_shape(sdk::ShapeContext& ctx, int64_t gate_count, int64_t activation_count);

/// Where a gate comes among the blocks of rows of the weights. The attribute `gates` tells.
int64_t place_of_gate(const sdk::Attributes& call, char letter);

}  // namespace tenon::recurrent
