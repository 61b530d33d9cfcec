#include <cstdint>
#include <tenon/plugin.hpp>

#include "cells_simd.hpp"
#include "layer.hpp"
#include "sweep.hpp"
#include "unrolling.hpp"

namespace tenon::recurrent {
namespace {

using namespace sdk;

constexpr int64_t kGruGates = 3;
constexpr const char* kGruActivations = "sigmoid tanh";

/// The place of the candidate, which follows the reset and update gates in either order.
constexpr int64_t kGruCandidate = 2;

void gru_shape(ShapeContext& ctx) { layer_shape(ctx, kGruGates, 2); }

Values advance_gru(const CellBuilder& cell, Value driven, const Values& states) {
  const Value hidden = states[0];
  const Value sums =
      cell.columns(driven, 0, kGruCandidate) + cell.fed_back(hidden, 0, kGruCandidate);
  const Value reset = cell.gate(0, cell.columns(sums, place_of_gate(cell.call(), 'r')));
  const Value update = cell.columns(sums, place_of_gate(cell.call(), 'z'));

  const Value recalled = cell.call().attr<bool>("reset_first")
                             ? cell.fed_back(reset * hidden, kGruCandidate, 1)
                             : reset * cell.fed_back(hidden, kGruCandidate, 1);
  const Value candidate = cell.gate(1, cell.columns(driven, kGruCandidate) + recalled);
  return {(cell.complement(update) * candidate) + (cell.gate(0, update) * hidden)};
}

class GruKernel {
 public:
  explicit GruKernel(PrepareContext& ctx)
      : sweep_(ctx, kGruGates, kGruActivations),
        gates_(ctx, kRecurrence, 0, kGruCandidate),
        candidate_(ctx, kRecurrence, kGruCandidate, 1),
        reset_(place_of_gate(ctx, 'r')),
        update_(place_of_gate(ctx, 'z')),
        resets_first_(ctx.attr<bool>("reset_first")) {}

  void run(KernelContext& ctx) const {
    const gemm::Product gates = gates_.product(ctx);
    const gemm::Product candidate = candidate_.product(ctx);
    sweep_.run(ctx, [&](const Step& step) {
      step.feed_back(gates, step.first.hidden, step.first.sums, step.first.driven);
      recall(step, candidate);
      step.for_each_lane([&](const Lane& lane) {
        const int64_t start = kGruCandidate * step.size;
        gru_cell(lane.sums + (update_ * step.size), lane.driven + start, lane.sums + start,
                 lane.hidden, step.size);
      });
    });
  }

 private:
  /// Writes what the state, through the reset gate, adds to the candidate.
  void recall(const Step& step, const gemm::Product& candidate) const {
    const int64_t reset = reset_ * step.size;
    const int64_t recalled = kGruCandidate * step.size;
    if (resets_first_) {
      step.for_each_lane([&](const Lane& lane) {
        apply_gate(lane.sums + reset, lane.hidden, lane.second, step.size);
      });
      step.feed_back(candidate, step.first.second, step.first.sums + recalled, nullptr);
      return;
    }

    step.feed_back(candidate, step.first.hidden, step.first.sums + recalled, nullptr);
    step.for_each_lane([&](const Lane& lane) {
      apply_gate(lane.sums + reset, lane.sums + recalled, lane.sums + recalled, step.size);
    });
  }

  Sweep sweep_;
  GateWeights gates_;
  GateWeights candidate_;
  int64_t reset_;
  int64_t update_;
  bool resets_first_;
};

}  // namespace

TENON_REGISTER(plugin) {
  add_layer(plugin, "gru", gru_shape, kGruActivations)
      .doc(
          "Runs gated recurrent units as `rnn` runs plain ones, with rows of weights for the reset "
          "gate r, the update gate z and the candidate n.")
      .example("[[[0.]], [[0.]]], [[1.], [1.], [1.]], [[0.], [0.], [0.]], hidden=[[8.]]",
               "[[[4.]], [[2.]]], [[2.]]")
      .attr("gates", "rzn")
      .choices("rzn|zrn")
      .attr("reset_first", false)
      .decompose([](DecomposeContext& ctx) { unroll(ctx, 1, advance_gru); })
      .kernel<GruKernel>("cpu", {.dtypes = DType::float32});
}

}  // namespace tenon::recurrent
