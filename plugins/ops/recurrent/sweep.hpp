/// What the CPU kernels of the layers share: one product for all steps' inputs, and then the steps.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <tenon/plugin.hpp>
#include <tenon/sdk/workspace.hpp>

#include "gemm/gemm.hpp"

namespace tenon::recurrent {

/// The rows of some neighbouring gates in a layer's weights or recurrence, with their bias. They
/// are packed once if they are constant, and otherwise in each run.
class GateWeights {
 public:
  GateWeights(sdk::PrepareContext& ctx, int input, int64_t first_gate, int64_t gate_count);

  /// The product with these weights, which still lacks its rows and their memory.
  [[nodiscard]] gemm::Product product(sdk::KernelContext& ctx) const;

 private:
  void pack(const sdk::TensorView& matrix, float* packed, sdk::Threads threads) const;

  int input_;
  int64_t first_row_;
  int64_t rows_;
  int64_t depth_;
  const float* packed_constant_ = nullptr;
  sdk::WorkspaceBuffer<float> packed_in_run_;
};

/// The memory of one sequence at one step.
struct Lane {
  const float* driven;  ///< What its input adds to each gate.
  float* sums;          ///< Room for each gate.
  float* hidden;
  float* second;  ///< An LSTM's cell; free for any other layer to use.
};

/// One step of all the sequences.
struct Step {
  /// The first sequence's memory, which the others follow.
  Lane first;
  int64_t batch;
  int64_t size;
  int64_t gate_count;
  int64_t time;
  const int64_t* lengths;
  sdk::Threads threads;

  [[nodiscard]] bool is_live(int64_t row) const {
    return lengths == nullptr || time < lengths[row];
  }

  /// Writes `states` times some gates' weights to their `sums`, plus `addend` if there is one.
  void feed_back(gemm::Product product, const float* states, float* sums,
                 const float* addend) const;

  /// Calls `visit(lane)` for each sequence that has not ended.
  template <typename Visit>
  void for_each_lane(const Visit& visit) const {
    constexpr int64_t kGateCost = 8;
    const int64_t width = gate_count * size;
    threads.parallel_for(batch, sdk::grain_for(kGateCost * width), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        if (is_live(row)) {
          visit(Lane{.driven = first.driven + (row * width),
                     .sums = first.sums + (row * width),
                     .hidden = first.hidden + (row * size),
                     .second = first.second + (row * size)});
        }
      }
    });
  }
};

class Sweep {
 public:
  /// Declines a call that clips, has other activations than these, or has no elements in `x`.
  Sweep(sdk::PrepareContext& ctx, int64_t gate_count, std::string_view activations);

  /// Calls `advance` for each step in turn, which updates the states, and writes the outputs.
  void run(sdk::KernelContext& ctx, const std::function<void(const Step&)>& advance) const;

 private:
  int64_t steps_;
  int64_t batch_;
  int64_t size_;
  int64_t gate_count_;
  bool is_reversed_;
  GateWeights weights_;

  sdk::WorkspaceBuffer<float> driven_;
  sdk::WorkspaceBuffer<float> sums_;
  sdk::WorkspaceBuffer<float> hidden_;
  sdk::WorkspaceBuffer<float> second_;
};

}  // namespace tenon::recurrent
