#include <cstdint>
#include <tenon/plugin.hpp>

#include "cells_simd.hpp"
#include "layer.hpp"
#include "sweep.hpp"
#include "unrolling.hpp"

namespace tenon::recurrent {
namespace {

using namespace sdk;

constexpr int64_t kLstmGates = 4;
constexpr const char* kLstmActivations = "sigmoid tanh tanh";

/// The parts of `peepholes`, whatever the order of the gates.
enum Peephole : uint8_t { kInputPeephole, kOutputPeephole, kForgetPeephole, kPeepholeCount };

void lstm_shape(ShapeContext& ctx) {
  const Shape state = layer_shape(ctx, kLstmGates, 3);
  if (ctx.has_input(kCell)) {
    ctx.unify_input(kCell, state, "'cell' must have the axes (batch, hidden)");
  }
  if (ctx.has_input(kPeepholes)) {
    ctx.unify_input(kPeepholes, {state[1] * int64_t{kPeepholeCount}},
                    "'peepholes' must have a weight for each cell in the gates i, o and f");
  }
}

Values advance_lstm(const CellBuilder& cell, Value driven, const Values& states) {
  const Value sums = driven + cell.fed_back(states[0], 0, kLstmGates);
  const auto sum_of = [&](char gate) {
    return cell.columns(sums, place_of_gate(cell.call(), gate));
  };
  const auto peeping = [&](char gate, Peephole peephole, Value seen) {
    const Value weights = cell.columns(cell.call().input(kPeepholes), peephole);
    return weights ? sum_of(gate) + (weights * seen) : sum_of(gate);
  };

  const Value input = peeping('i', kInputPeephole, states[1]);
  const Value kept = cell.call().attr<bool>("coupled")
                         ? cell.complement(input)
                         : cell.gate(0, peeping('f', kForgetPeephole, states[1]));
  const Value next = (kept * states[1]) + (cell.gate(0, input) * cell.gate(1, sum_of('g')));
  return {cell.gate(0, peeping('o', kOutputPeephole, next)) * cell.activation(2)(next), next};
}

class LstmKernel {
 public:
  explicit LstmKernel(PrepareContext& ctx)
      : sweep_(plain_call(ctx), kLstmGates, kLstmActivations),
        recurrence_(ctx, kRecurrence, 0, kLstmGates),
        input_(place_of_gate(ctx, 'i')),
        forget_(place_of_gate(ctx, 'f')),
        candidate_(place_of_gate(ctx, 'g')),
        output_(place_of_gate(ctx, 'o')) {}

  void run(KernelContext& ctx) const {
    const gemm::Product recurrence = recurrence_.product(ctx);
    sweep_.run(ctx, [&](const Step& step) {
      step.feed_back(recurrence, step.first.hidden, step.first.sums, step.first.driven);
      step.for_each_lane([&](const Lane& lane) {
        lstm_cell({.input = lane.sums + (input_ * step.size),
                   .forget = lane.sums + (forget_ * step.size),
                   .candidate = lane.sums + (candidate_ * step.size),
                   .output = lane.sums + (output_ * step.size)},
                  lane.second, lane.hidden, step.size);
      });
    });
  }

 private:
  /// Declines the rare variants, before any weight is packed.
  static PrepareContext& plain_call(PrepareContext& ctx) {
    if (ctx.has_input(kPeepholes) || ctx.attr<bool>("coupled")) {
      decline();
    }
    return ctx;
  }

  Sweep sweep_;
  GateWeights recurrence_;
  int64_t input_;
  int64_t forget_;
  int64_t candidate_;
  int64_t output_;
};

}  // namespace

TENON_REGISTER(plugin) {
  add_layer(plugin, "lstm", lstm_shape, kLstmActivations)
      .doc(
          "Runs long short-term memory cells as `rnn` runs plain ones, with rows of weights for "
          "the "
          "input gate i, the forget gate f, the candidate g and the output gate o.")
      .example("[[[0.]]], [[1.], [1.], [1.], [1.]], [[1.], [1.], [1.], [1.]], cell=[[80.]]",
               "[[[0.5]]], [[0.5]], [[40.]]")
      .input("cell", kFloats)
      .optional()
      .input("peepholes", kFloats)
      .optional()
      .output("last_cell")
      .attr("gates", "ifgo")
      .choices("ifgo|iofg")
      .attr("coupled", false)
      .decompose([](DecomposeContext& ctx) { unroll(ctx, 2, advance_lstm); })
      .kernel<LstmKernel>("cpu", {.dtypes = DType::float32});
}

}  // namespace tenon::recurrent
