#include <algorithm>
#include <string_view>
#include <tenon/plugin.hpp>

#include "cells_simd.hpp"
#include "layer.hpp"
#include "sweep.hpp"
#include "unrolling.hpp"

namespace tenon::recurrent {
namespace {

using namespace sdk;

void rnn_shape(ShapeContext& ctx) { layer_shape(ctx, 1, 1); }

Values advance_rnn(const CellBuilder& cell, Value driven, const Values& states) {
  return {cell.gate(0, driven + cell.fed_back(states[0], 0, 1))};
}

class RnnKernel {
 public:
  explicit RnnKernel(PrepareContext& ctx)
      : rectifies_(ctx.attr<std::string_view>("activations") == "relu"),
        sweep_(ctx, 1, rectifies_ ? "relu" : "tanh"),
        recurrence_(ctx, kRecurrence, 0, 1) {}

  void run(KernelContext& ctx) const {
    const gemm::Product recurrence = recurrence_.product(ctx);
    sweep_.run(ctx, [&](const Step& step) {
      step.feed_back(recurrence, step.first.hidden, step.first.sums, step.first.driven);
      step.for_each_lane([&](const Lane& lane) {
        if (rectifies_) {
          std::transform(lane.sums, lane.sums + step.size, lane.hidden,
                         [](float sum) { return std::max(sum, 0.0F); });
        } else {
          tanh_cell(lane.sums, lane.hidden, step.size);
        }
      });
    });
  }

 private:
  bool rectifies_;
  Sweep sweep_;
  GateWeights recurrence_;
};

}  // namespace

TENON_REGISTER(plugin) {
  add_layer(plugin, "rnn", rnn_shape, "tanh")
      .doc(
          "Runs hidden = tanh(x @ weights.T + bias + hidden @ recurrence.T + recurrent_bias) along "
          "the time of (time, batch, features), up to each sequence's length.")
      .example("[[[1.]], [[2.]]], [[3.]], [[0.5]], activations='relu'",
               "[[[3.]], [[7.5]]], [[7.5]]")
      .decompose([](DecomposeContext& ctx) { unroll(ctx, 1, advance_rnn); })
      .kernel<RnnKernel>("cpu", {.dtypes = DType::float32});
}

}  // namespace tenon::recurrent
