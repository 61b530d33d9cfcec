#include <array>
#include <tenon/core/function.hpp>
#include <utility>

#include "base/access.hpp"
#include "base/strings.hpp"
#include "execute/function_state.hpp"

namespace tenon {
namespace {

using detail::Access;

std::vector<Tensor> inputs_in_order(const TenonGraph& graph, const NamedTensors& inputs) {
  std::vector<Tensor> ordered(graph.inputs.size());
  size_t place = 0;
  for (const auto& [name, tensor] : inputs) {
    if (place >= ordered.size() || graph.inputs[place].name != name) {
      place = std::ranges::find(graph.inputs, name, &ValueType::name) - graph.inputs.begin();
    }
    if (place == ordered.size()) {
      graph.reject_input_name(name);
    }
    ordered[place++] = tensor;
  }

  std::vector<std::string> missing;
  for (size_t index = 0; index < ordered.size(); ++index) {
    if (!ordered[index]) {
      missing.push_back(graph.inputs[index].name);
    }
  }
  if (!missing.empty()) {
    detail::reject("{} {} {} missing", missing.size() == 1 ? "input" : "inputs",
                   detail::quote_all(missing), missing.size() == 1 ? "is" : "are");
  }
  return ordered;
}

}  // namespace

std::string_view name_of(Mode mode) {
  constexpr std::array<std::string_view, 3> kNames = {"eager", "graph", "compiled"};
  return kNames.at(static_cast<size_t>(mode));
}

Function::Function(Graph graph, std::shared_ptr<detail::FunctionState> state)
    : graph_(std::move(graph)), state_(std::move(state)) {}

NamedTensors Function::operator()(const NamedTensors& inputs, const RunOptions& options) const {
  std::vector<Tensor> results =
      state_->run(inputs_in_order(Access::state(graph_), inputs), options);

  NamedTensors outputs;
  Access::entries(outputs).reserve(results.size());
  for (size_t index = 0; index < results.size(); ++index) {
    Access::entries(outputs).emplace_back(graph_.outputs()[index].name, std::move(results[index]));
  }
  return outputs;
}

std::vector<Tensor> Function::run(std::span<const Tensor> inputs, const RunOptions& options) const {
  return state_->run(inputs, options);
}

PlanInfo Function::warm(const std::vector<ValueType>& inputs) const { return state_->warm(inputs); }

size_t Function::cached_plan_count() const { return state_->plan_count(); }

void Function::trim() const { state_->trim(); }

Device Function::device() const { return Access::handle(state_->device()); }

}  // namespace tenon
