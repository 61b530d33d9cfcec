#include "dispatch/observation.hpp"

#include <tenon/core/function.hpp>
#include <utility>
#include <vector>

#include "call/kept_attributes.hpp"
#include "device/runtime_state.hpp"
#include "dispatch/dispatcher.hpp"
#include "dispatch/trace.hpp"
#include "dispatch/traced_code.hpp"

namespace tenon {
namespace detail {
namespace {

/// Takes the observer off its thread, so that it does not see its own work.
class Blindfold {
 public:
  Blindfold() : observer_(std::exchange(current_observer, nullptr)) {}
  Blindfold(const Blindfold&) = delete;
  Blindfold& operator=(const Blindfold&) = delete;
  ~Blindfold() { current_observer = observer_; }

  CallObserver* operator->() const { return observer_; }

 private:
  CallObserver* observer_;
};

}  // namespace

constinit thread_local CallObserver* current_observer = nullptr;

void report_call(const Call& call, std::span<Tensor> outputs) {
  // An attachment that keeps an alias of its own tensor would otherwise keep itself alive.
  for (Tensor& output : outputs) {
    output = alias_of(state_of(output));
  }

  Operator::Record record{.inputs = {},
                          .attributes = keep_attributes(call.op, call.attributes)->values(),
                          .outputs = {outputs.begin(), outputs.end()}};
  for (const TenonTensor* input : call.inputs) {
    record.inputs.push_back(input == nullptr ? Tensor() : share_handle(state_of(*input)));
  }

  const Device host = Access::handle(call.op.plugin.runtime->host());
  Blindfold()->observe_call(Access::handle(host, call.op), record);
}

Tensor report_copy(const Tensor& from, Tensor to) {
  if (current_observer != nullptr && !to.is(from)) {
    Blindfold()->observe_copy(from, to);
  }
  if (may_be_building && !to.is(from)) {
    follow_attachments(std::span(&from, 1), std::span(&to, 1));
  }
  return to;
}

void report_run(const Function& function, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                const RunOptions& options) {
  if (current_observer != nullptr) {
    Blindfold()->observe_run(function, inputs, outputs, options);
  }
  if (may_be_building) {
    std::vector<Tensor> sources = constants_within(Access::state(function.graph()));
    sources.insert(sources.end(), inputs.begin(), inputs.end());
    follow_attachments(sources, outputs);
  }
}

void report_assignment(const Tensor& target, const Tensor& source) {
  if (current_observer != nullptr) {
    Blindfold()->observe_assignment(target, source);
  }
}

}  // namespace detail

CallObserver* observe_calls(CallObserver* observer) {
  return std::exchange(detail::current_observer, observer);
}

}  // namespace tenon
