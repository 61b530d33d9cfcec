#include <array>
#include <tenon/core/function.hpp>
#include <tenon/core/runtime.hpp>
#include <utility>

#include "api/named_ports.hpp"
#include "base/access.hpp"
#include "base/strings.hpp"
#include "dispatch/observation.hpp"
#include "dispatch/traced_code.hpp"
#include "execute/function_state.hpp"

namespace tenon {

using detail::Access;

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
  const Function whole = detail::function_for(*this, inputs);
  const TenonGraph& graph = Access::state(whole.graph_);
  return detail::named_outputs(graph, whole.run(detail::inputs_in_order(graph, inputs), options));
}

std::vector<Tensor> Function::run(std::span<const Tensor> inputs, const RunOptions& options) const {
  if (detail::traced_code != nullptr && Access::state(graph_).is_effectful) {
    detail::reject("traced code cannot run a function with side effects, as its graph would not");
  }

  const std::vector<Tensor> settled = detail::settled_inputs(inputs);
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
