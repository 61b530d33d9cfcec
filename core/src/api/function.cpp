#include <array>
#include <tenon/core/function.hpp>
#include <tenon/core/runtime.hpp>
#include <utility>

#include "base/access.hpp"
#include "base/strings.hpp"
#include "dispatch/observation.hpp"
#include "dispatch/traced_code.hpp"
#include "execute/function_state.hpp"
#include "tensor/bools.hpp"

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

/// Empty unless an input has bools that others wrote.
std::vector<Tensor> settled_inputs(std::span<const Tensor> inputs) {
  std::vector<Tensor> settled;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] && detail::has_foreign_bools(*Access::state(inputs[index]))) [[unlikely]] {
      if (settled.empty()) {
        settled.assign(inputs.begin(), inputs.end());
      }
      settled[index] = detail::with_plain_bools(*Access::state(inputs[index]));
    }
  }
  return settled;
}

std::vector<std::string> names_given(const NamedTensors& inputs) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : inputs) {
    names.push_back(name);
  }
  return names;
}

}  // namespace

std::string_view name_of(Mode mode) {
  constexpr std::array<std::string_view, 3> kNames = {"eager", "graph", "compiled"};
  return kNames.at(static_cast<size_t>(mode));
}

Function::Function(Graph graph, std::shared_ptr<detail::FunctionState> state)
    : graph_(std::move(graph)), state_(std::move(state)) {}

Function Function::requiring(const std::vector<std::string>& names) const {
  const std::vector<size_t> chosen = Access::state(graph_).optional_inputs_among(names);
  if (chosen.empty()) {
    return *this;
  }

  const detail::Digest key =
      detail::Digest().add_bytes(chosen.data(), chosen.size() * sizeof(size_t));
  return *state_->variants().get(key, [&] {
    return std::make_shared<Function>(
        graph_.runtime().compile(graph_.requiring(names), state_->options()));
  });
}

NamedTensors Function::operator()(const NamedTensors& inputs, const RunOptions& options) const {
  if (!graph_.optional_inputs().empty()) {
    const Function whole = requiring(names_given(inputs));
    if (whole.state_ != state_) {
      return whole(inputs, options);
    }
  }

  std::vector<Tensor> results = run(inputs_in_order(Access::state(graph_), inputs), options);

  NamedTensors outputs;
  Access::entries(outputs).reserve(results.size());
  for (size_t index = 0; index < results.size(); ++index) {
    Access::entries(outputs).emplace_back(graph_.outputs()[index].name, std::move(results[index]));
  }
  return outputs;
}

std::vector<Tensor> Function::run(std::span<const Tensor> inputs, const RunOptions& options) const {
  if (detail::traced_code != nullptr && Access::state(graph_).is_effectful) {
    detail::reject("traced code cannot run a function with side effects, as its graph would not");
  }

  const std::vector<Tensor> settled = settled_inputs(inputs);
  std::vector<Tensor> outputs = state_->run(settled.empty() ? inputs : settled, options);
  detail::report_run(*this, inputs, outputs, options);
  return outputs;
}

PlanInfo Function::warm(const std::vector<ValueType>& inputs,
                        const Cancellation& cancellation) const {
  return requiring(detail::names_of(inputs)).state_->warm(inputs, cancellation);
}

size_t Function::cached_plan_count() const { return state_->plan_count(); }

void Function::trim() const { state_->trim(); }

const CompileOptions& Function::options() const { return state_->options(); }

Device Function::device() const { return Access::handle(state_->device()); }

}  // namespace tenon
