#include <algorithm>
#include <tenon/train/autograd.hpp>
#include <utility>

#include "arithmetic.hpp"
#include "reads.hpp"
#include "recorder.hpp"
#include "reject.hpp"
#include "sweep.hpp"
#include "tape.hpp"

namespace tenon {
namespace {

using namespace train;

std::shared_ptr<Step> variable_of(const Tensor& tensor) {
  Origin origin = origin_of(tensor);
  if (!origin || !origin.step->is_variable()) {
    reject("the tensor has no gradient attached: call attach_grad on it first");
  }
  return std::move(origin.step);
}

Sweep swept(const std::vector<Tensor>& results, const std::vector<Tensor>& given_heads,
            const std::vector<Origin>& targets, const SweepOptions& options) {
  if (!given_heads.empty() && given_heads.size() != results.size()) {
    reject("the numbers of results and head gradients differ: {} is not {}", results.size(),
           given_heads.size());
  }

  const Recording recording(options.record);
  std::vector<Origin> origins;
  std::vector<Tensor> heads;
  for (size_t index = 0; index < results.size(); ++index) {
    heads.push_back(head_for(results[index], given_heads.empty() ? Tensor() : given_heads[index]));
    const Origin& origin = origins.emplace_back(origin_of(results[index]));
    if (origin && !origin.step->is_variable() && origin.version != results[index].version()) {
      reject("the result was changed in place after it was recorded");
    }
  }

  Sweep sweep(std::move(origins), targets, options);
  sweep.run(heads);
  return sweep;
}

void store_gradients(const Tensor& result, const std::vector<Origin>& variables,
                     std::vector<Tensor> gradients) {
  const std::shared_ptr<Pass> pass = next_pass(result);
  for (size_t index = 0; index < variables.size(); ++index) {
    Step& variable = *variables[index].step;
    variable.gradient = std::move(gradients[index]);

    // The pass before over these variables may have been another thread's.
    if (variable.pass != nullptr && !result.is_symbolic()) {
      variable.pass->is_latest = false;
    }
    variable.pass = variable.request == GradRequest::write ? pass : nullptr;
  }
}

}  // namespace

std::string_view name_of(GradRequest request) {
  switch (request) {
    case GradRequest::write:
      return "write";
    case GradRequest::add:
      return "add";
    case GradRequest::none:
      break;
  }
  return "none";
}

void attach_grad(const Tensor& tensor, GradRequest request) {
  if (request == GradRequest::none) {
    tensor.set_attachment(nullptr);
    return;
  }
  if (!sdk::kFloats.contains(tensor.dtype())) {
    reject("a tensor of dtype {} cannot have a gradient", name_of(tensor.dtype()));
  }
  record_variable(tensor, request);
}

bool is_tracked(const Tensor& tensor) { return static_cast<bool>(origin_of(tensor)); }

Tensor grad(const Tensor& variable) {
  const std::shared_ptr<Step> step = variable_of(variable);
  const bool is_zero = !step->gradient || (step->pass != nullptr && !step->pass->is_latest);
  if (!(step->gradient ? step->gradient : variable).is_symbolic()) {
    refuse_if_tracing("read a real variable's gradient");
  }
  return is_zero ? zeros_like(variable) : step->gradient;
}

void zero_grad(const Tensor& variable) {
  if (!variable.is_symbolic()) {
    refuse_if_tracing("zero a real variable's gradient");
  }
  variable_of(variable)->gradient = {};
}

Tensor detach(const Tensor& tensor) { return tensor.alias(); }

Recording::Recording(bool enabled) : outer_(observe_calls(enabled ? &recorder() : nullptr)) {}

Recording::~Recording() { observe_calls(outer_); }

bool is_recording() {
  CallObserver* observer = observe_calls(nullptr);
  observe_calls(observer);
  return observer == &recorder();
}

void backward(const Tensor& result, const Tensor& head, const BackwardOptions& options) {
  backward(std::vector{result}, std::vector{head}, options);
}

void backward(const std::vector<Tensor>& results, const std::vector<Tensor>& heads,
              const BackwardOptions& options) {
  const auto recorded = std::ranges::find_if(results, is_tracked);
  if (recorded == results.end()) {
    reject("the result was not recorded: compute it from a variable, within a Recording");
  }
  if (!recorded->is_symbolic()) {
    refuse_if_tracing("run a backward pass on real tensors");
  }

  const Recording pause(false);
  const Sweep sweep =
      swept(results, heads, {}, {.keep = options.keep, .cancellation = options.cancellation});
  const std::vector<Origin> variables = sweep.variables();

  std::vector<Tensor> updated;
  for (const Origin& variable : variables) {
    const Tensor before =
        variable.step->request == GradRequest::add ? variable.step->gradient : Tensor();
    const Tensor arrived = sweep.gradient_at(variable);
    if (before && arrived) {
      updated.push_back(sum_of(before, arrived));
    } else if (arrived) {
      // What arrives may be a broadcast view, the caller's head, or another variable's gradient.
      updated.push_back(arrived.is_symbolic() ? arrived : arrived.clone());
    } else {
      updated.push_back(before);
    }
  }
  store_gradients(*recorded, variables, std::move(updated));
}

std::vector<Tensor> gradients(const std::vector<Tensor>& results, const std::vector<Tensor>& inputs,
                              const GradientOptions& options) {
  std::vector<Origin> targets;
  for (const Tensor& input : inputs) {
    if (!targets.emplace_back(origin_of(input))) {
      reject("input {} is not tracked: call attach_grad on it before recording",
             targets.size() - 1);
    }
  }
  if (targets.empty()) {
    return {};
  }

  const Sweep sweep =
      swept(results, options.heads, targets,
            {.keep = options.keep, .record = options.record, .cancellation = options.cancellation});
  std::vector<Tensor> found;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor arrived = sweep.gradient_at(targets[index]);
    found.push_back(arrived ? arrived : zeros_like(inputs[index]));
  }
  return found;
}

}  // namespace tenon
