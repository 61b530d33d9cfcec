#include "branches.hpp"

#include <algorithm>
#include <iterator>
#include <tenon/core/runtime.hpp>

#include "replay.hpp"

namespace tenon::train {
namespace {

/// Only the rank is declared, as a branch that is not taken need not fit the sizes.
Tensor input_like(GraphBuilder& builder, const Tensor& like) {
  const PartialShape shape = like.partial_shape();
  return builder.input("", like.dtype(),
                       shape.has_rank() ? std::vector<Size>(shape.sizes().size(), "?") : shape);
}

/// A graph from the captures and the gradients that arrive to the gradients that are wanted.
Graph backward_branch(const Graph& branch, const std::vector<Tensor>& inputs,
                      const std::vector<Tensor>& upstream, const std::vector<bool>& wanted) {
  GraphBuilder builder(branch.runtime());
  std::vector<Tensor> captures;
  std::vector<Tensor> variables;
  for (size_t index = 1; index < inputs.size(); ++index) {
    captures.push_back(input_like(builder, inputs[index]));
    if (wanted[index]) {
      attach_grad(variables.emplace_back(captures.back()));
    }
  }

  const std::vector<Tensor> outputs = replay(branch, captures, builder);
  std::vector<Tensor> results;
  std::vector<Tensor> heads;
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (upstream[index]) {
      results.push_back(outputs[index]);
      heads.push_back(input_like(builder, upstream[index]));
    }
  }

  for (const Tensor& gradient : gradients(results, variables, {.heads = heads})) {
    builder.output("", gradient);
  }
  return builder.finish();
}

}  // namespace

bool is_branching(const Step& step) { return step.op->name() == "if"; }

std::vector<Tensor> branch_gradients(const Step& step, const std::vector<Tensor>& inputs,
                                     const std::vector<Tensor>& upstream,
                                     const std::vector<bool>& wanted) {
  Attributes branches;
  for (const Attribute& attribute : step.attributes) {
    const Graph& branch = *std::get<std::shared_ptr<const Graph>>(attribute.value());
    branches.emplace_back(attribute.name(), backward_branch(branch, inputs, upstream, wanted));
  }

  std::vector<Tensor> arguments = inputs;
  std::ranges::copy_if(upstream, std::back_inserter(arguments),
                       [](const Tensor& gradient) { return static_cast<bool>(gradient); });
  const std::vector<Tensor> found = (*step.op)(arguments, branches);

  std::vector<Tensor> by_input(inputs.size());
  auto next = found.begin();
  for (size_t index = 0; index < inputs.size(); ++index) {
    by_input[index] = wanted[index] ? *next++ : Tensor();
  }
  return by_input;
}

}  // namespace tenon::train
