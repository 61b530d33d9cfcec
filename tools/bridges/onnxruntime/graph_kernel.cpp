#include "graph_kernel.hpp"

#include "borrowed_threads.hpp"

namespace tenon::ort {

GraphKernel::GraphKernel(const Graph& graph, std::vector<size_t> input_places)
    : runtime_(graph.runtime()),
      function_(runtime_.compile(graph)),
      input_places_(std::move(input_places)) {}

/// ONNX Runtime needs an output's shape to hand out its memory. Where that is known beforehand the
/// result is written in place, and otherwise it is copied.
void GraphKernel::run(OrtKernelContext* context) {
  const BorrowedThreads::Loan loan(context);
  const Ort::KernelContext node(context);

  std::vector<Tensor> inputs;
  inputs.reserve(input_places_.size());
  for (const size_t place : input_places_) {
    inputs.push_back(tensor_over(runtime_, node.GetInput(place), "an input"));
  }

  RunOptions options;
  const OutputTypes types = foresee(inputs);
  const auto is_foreseen = [&](size_t index) { return types && (*types)[index].shape.is_known(); };
  for (size_t index = 0; index < function_.graph().outputs().size(); ++index) {
    if (is_foreseen(index)) {
      if (Tensor target = output_of(node, index, (*types)[index].shape.known())) {
        options.outputs.add((*types)[index].name, std::move(target));
      }
    }
  }

  const std::vector<Tensor> results = function_.run(inputs, options);
  for (size_t index = 0; index < results.size(); ++index) {
    if (!is_foreseen(index)) {
      if (const Tensor target = output_of(node, index, results[index].shape())) {
        target.assign(results[index]);
      }
    }
  }
}

/// Inferring a whole model takes longer than copying its results, so it waits until a shape
/// comes again. A decoder's never do.
GraphKernel::OutputTypes GraphKernel::foresee(std::span<const Tensor> inputs) {
  const Graph& graph = function_.graph();
  std::vector<int64_t> key;
  for (const Tensor& input : inputs) {
    const Shape shape = input.shape();
    key.push_back(shape.rank());
    key.insert(key.end(), shape.begin(), shape.end());
  }

  const std::scoped_lock lock(mutex_);
  if (foreseen_.size() > function_.options().plan_cache_size) {
    foreseen_.clear();
  }
  const auto [entry, is_new] = foreseen_.try_emplace(std::move(key));
  if (entry->second == nullptr && (!is_new || graph.node_count() == 1)) {
    std::vector<ValueType> given = graph.inputs();
    for (size_t index = 0; index < given.size(); ++index) {
      given[index].shape = inputs[index].shape();
    }
    entry->second = std::make_shared<std::vector<ValueType>>(graph.infer(given).outputs);
  }
  return entry->second;
}

Tensor GraphKernel::output_of(const Ort::KernelContext& context, size_t index,
                              const Shape& shape) const {
  const OrtValue* value = context.GetOutput(index, shape.begin(), shape.rank());
  return value == nullptr ? Tensor() : tensor_over(runtime_, Ort::ConstValue(value), "an output");
}

}  // namespace tenon::ort
