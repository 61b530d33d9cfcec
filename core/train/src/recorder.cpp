#include "recorder.hpp"

#include <algorithm>
#include <tenon/core/function.hpp>
#include <tenon/core/tracing.hpp>

#include "reject.hpp"
#include "tape.hpp"

namespace tenon::train {
namespace {

thread_local int open_sweeps = 0;

/// A graph holds a copy of an old value, so it cannot be recorded as depending on the variable.
void refuse_closure(const Graph& graph, std::string_view holder) {
  if (open_sweeps == 0 && closes_over_attachment(graph)) {
    reject(
        "{} closes over a variable, which would get no gradient: make that an input of the graph, "
        "or detach it when the graph is built",
        holder);
  }
}

class Recorder : public CallObserver {
 public:
  void observe_call(const Operator& op, const Operator::Record& call) override {
    for (const Attribute& attribute : call.attributes) {
      if (const auto* graph = std::get_if<std::shared_ptr<const Graph>>(&attribute.value())) {
        refuse_closure(**graph, fmt::format("graph '{}' of {}", attribute.name(), op.name()));
      }
    }
    record_call(op, call);
  }

  void observe_copy(const Tensor& from, const Tensor& to) override { record_copy(from, to); }

  void observe_run(const Function& function, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs, const RunOptions& options) override {
    refuse_closure(function.graph(), "the compiled function");
    if (std::ranges::none_of(inputs, is_tracked)) {
      return;
    }

    for (const auto& [name, target] : options.outputs) {
      if (is_floating(target)) {
        reject("no gradient would flow through the tensor for output '{}': take the result instead",
               name);
      }
    }
    record_run(function, inputs, outputs);
  }

  /// A write to a variable gives it a new value, and one to a result fails the backward pass.
  void observe_assignment(const Tensor& target, const Tensor& source) override {
    if (is_tracked(source) && !is_tracked(target)) {
      reject("an assignment has no gradient: use where, slice_update or scatter_nd, or detach");
    }
  }
};

}  // namespace

CallObserver& recorder() {
  static Recorder shared;
  return shared;
}

Differentiating::Differentiating() { ++open_sweeps; }

Differentiating::~Differentiating() { --open_sweeps; }

}  // namespace tenon::train
