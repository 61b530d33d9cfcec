#include "execute/subgraphs.hpp"

#include <utility>

#include "execute/function_state.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

/// The graph in which each input for which there is a constant is that constant.
GraphBody with_constants(const GraphBody& graph, std::span<const Tensor> constants) {
  GraphBody body = graph;
  body.inputs.clear();
  body.input_values.clear();
  for (size_t input = 0; input < constants.size(); ++input) {
    if (constants[input]) {
      body.values[graph.input_values[input]].constant = constants[input];
    } else {
      body.inputs.push_back(graph.inputs[input]);
      body.input_values.push_back(graph.input_values[input]);
    }
  }
  return body;
}

}  // namespace

struct Subgraphs::Variant {
  Variant(const TenonGraph& source, std::span<const Tensor> constants, const Subgraphs& owner)
      : graph(source.runtime(), with_constants(source, constants)),
        function(graph, owner.device_, owner.options_, &owner.memory_) {}

  TenonGraph graph;
  FunctionState function;
};

std::vector<Tensor> Subgraphs::Runner::run(const TenonGraph& graph, std::span<const Tensor> inputs,
                                           const Cancellation& cancellation) {
  Digest key;
  std::vector<Tensor> constants(inputs.size());
  std::vector<Tensor> arguments;
  for (size_t input = 0; input < inputs.size(); ++input) {
    const TensorState* state = &state_of(inputs[input]);
    if (captures_ != nullptr && captures_->contains(state)) {
      key.add(input).add(captures_->at(state));
      constants[input] = inputs[input];
    } else {
      arguments.push_back(with_resident_elements(inputs[input]));
    }
  }

  RunOptions options{.cancellation = cancellation};
  if (profiled_ != nullptr) {
    options.on_step = [this](TimedStep step) {
      ++step.depth;
      profiled_->on_step(std::move(step));
    };
  }

  const auto make = [&] { return std::make_shared<Variant>(graph, constants, owner_); };
  return owner_.variants_of(graph)->get(key, make)->function.run(arguments, options);
}

std::vector<Tensor> Subgraphs::run_sequel(const TenonGraph& graph, std::span<const Tensor> inputs,
                                          const RunOptions& options) {
  const auto make = [&] {
    return std::make_shared<Variant>(graph, std::vector<Tensor>(inputs.size()), *this);
  };
  RunOptions own = options;
  own.step_times = nullptr;

  const auto start = std::chrono::steady_clock::now();
  std::vector<Tensor> outputs = variants_of(graph)->get({}, make)->function.run(inputs, own);
  if (options.step_times != nullptr) {
    device_.synchronize();
    options.step_times->push_back(std::chrono::steady_clock::now() - start);
  }
  return outputs;
}

std::shared_ptr<Subgraphs::Variants> Subgraphs::variants_of(const TenonGraph& graph) {
  // A loop's first step may have constants for its states, and then differs from the others.
  constexpr size_t kFewestVariants = 2;

  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Variants>& variants = variants_[graph.shared_from_this()];
  if (variants == nullptr) {
    variants = std::make_shared<Variants>(std::max(options_.plan_cache_size, kFewestVariants));
  }
  return variants;
}

void Subgraphs::trim() {
  const std::scoped_lock lock(mutex_);
  variants_.clear();
}

}  // namespace tenon::detail
