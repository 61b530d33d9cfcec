#pragma once

#include <memory>
#include <tenon/core/gradient.hpp>
#include <unordered_map>
#include <vector>

#include "tape.hpp"

namespace tenon::train {

struct SweepOptions {
  /// As in GradientOptions.
  bool keep = false;
  bool record = false;
  Cancellation cancellation = {};

  /// How many decompositions deep it is.
  int depth = 0;
};

/// One walk backward over the tape, from some results to the steps whose gradients are wanted.
class Sweep {
 public:
  /// Without `targets`, every variable's gradient is wanted. It throws here, before anything is
  /// computed or released, if a step on the way lacks what its gradient needs.
  Sweep(std::vector<Origin> results, const std::vector<Origin>& targets, SweepOptions options);

  /// Takes a gradient for each result, in its dtype and shape.
  void run(const std::vector<Tensor>& heads);

  /// What arrived at a target. It is absent if that is zero.
  [[nodiscard]] Tensor gradient_at(const Origin& target) const;

  /// The variables on the way.
  [[nodiscard]] std::vector<Origin> variables() const;

 private:
  struct Visit {
    std::shared_ptr<Step> step;
    bool is_target = false;

    /// Whether an input leads to a target.
    bool leads_on = false;

    /// One for each output.
    std::vector<Tensor> gradients = {};
  };

  void collect(uint64_t earliest);
  [[nodiscard]] bool is_wanted(const Origin& origin) const;
  void accumulate(const Origin& origin, const Tensor& gradient);
  void pass_back(const Visit& visit);

  /// These give a gradient for each wanted input, or an absent tensor for zero.
  std::vector<Tensor> through_hook(const Visit& visit, const std::vector<bool>& wanted) const;
  std::vector<Tensor> through_decomposition(const Visit& visit,
                                            const std::vector<bool>& wanted) const;
  std::vector<Tensor> through_run(const Visit& visit, const std::vector<bool>& wanted) const;
  std::vector<Tensor> through_subgraph(SubgraphGradient& request) const;

  /// The same for calls that were just recorded, from `inputs` to `outputs`.
  std::vector<Tensor> sweep_between(const std::vector<Tensor>& inputs,
                                    const std::vector<Tensor>& outputs,
                                    const std::vector<Tensor>& heads,
                                    const std::vector<bool>& wanted) const;

  std::vector<Origin> results_;
  SweepOptions options_;

  /// In the order in which the steps were made, and where each step is among them.
  std::vector<Visit> visits_;
  std::unordered_map<const Step*, size_t> places_;
};

}  // namespace tenon::train
