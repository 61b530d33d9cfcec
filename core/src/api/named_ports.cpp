#include "api/named_ports.hpp"

#include <algorithm>
#include <utility>

#include "base/access.hpp"
#include "base/strings.hpp"
#include "tensor/bools.hpp"

namespace tenon::detail {

Function function_for(const Function& function, const NamedTensors& inputs) {
  const std::vector<ValueType>& optional = function.graph().optional_inputs();
  std::vector<std::string> names;
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::find(optional, name, &ValueType::name) != optional.end()) {
      names.push_back(name);
    }
  }
  return names.empty() ? function : Access::requiring(function, names);
}

std::vector<Tensor> inputs_in_order(const GraphBody& graph, const NamedTensors& inputs,
                                    std::span<const StatePlaces> state) {
  std::vector<Tensor> ordered(graph.inputs.size());
  size_t place = 0;
  for (const auto& [name, tensor] : inputs) {
    if (place >= ordered.size() || graph.inputs[place].name != name) {
      place = std::ranges::find(graph.inputs, name, &ValueType::name) - graph.inputs.begin();
    }
    if (place == ordered.size()) {
      graph.reject_input_name(name);
    }
    if (std::ranges::count(state, place, &StatePlaces::input) > 0) {
      reject("input {} is the session's state\nset the state, and leave it out of the call",
             quote(name));
    }
    ordered[place++] = tensor;
  }

  std::vector<std::string> missing;
  for (size_t index = 0; index < ordered.size(); ++index) {
    if (!ordered[index] && std::ranges::find(state, index, &StatePlaces::input) == state.end()) {
      missing.push_back(graph.inputs[index].name);
    }
  }
  if (!missing.empty()) {
    reject("{} {} {} missing", missing.size() == 1 ? "input" : "inputs", quote_all(missing),
           missing.size() == 1 ? "is" : "are");
  }
  return ordered;
}

std::vector<Tensor> settled_inputs(std::span<const Tensor> inputs) {
  std::vector<Tensor> settled;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] && has_foreign_bools(*Access::state(inputs[index]))) [[unlikely]] {
      if (settled.empty()) {
        settled.assign(inputs.begin(), inputs.end());
      }
      settled[index] = with_plain_bools(*Access::state(inputs[index]));
    }
  }
  return settled;
}

NamedTensors named_outputs(const GraphBody& graph, std::vector<Tensor> outputs) {
  NamedTensors named;
  Access::entries(named).reserve(outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index]) {
      Access::entries(named).emplace_back(graph.outputs[index].name, std::move(outputs[index]));
    }
  }
  return named;
}

}  // namespace tenon::detail
