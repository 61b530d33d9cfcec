#include "sweep.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "arithmetic.hpp"
#include "recorder.hpp"
#include "replay.hpp"
#include "step_checks.hpp"

namespace tenon::train {
namespace {

constexpr int kMaxDecompositionDepth = 64;

/// Undoes what an elementwise operator broadcast. Any other hook must give the input's shape.
Tensor shaped_for_input(const Tensor& gradient, const Step& step, size_t index) {
  const Tensor& input = step.inputs[index].tensor;
  const PartialShape given = gradient.partial_shape();
  const PartialShape wanted = input.partial_shape();
  const bool are_known = given.is_known() && wanted.is_known();
  if (are_known && given == wanted) {
    return gradient;
  }

  const Schema& schema = step.op->schema();
  if (schema.elementwise && step.inputs.size() > 1) {
    return summed_like(gradient, input);
  }
  if (are_known) {
    fail_at(step, ErrorCode::plugin_fault,
            fmt::format("its gradient for input '{}' has shape {}, not {}",
                        slot_at(schema.inputs, index).name, to_string(given), to_string(wanted)));
  }
  return gradient;
}

/// Whether a step whose hook declines can be differentiated through its decomposition.
bool may_decompose(const Step& step) {
  const auto is_at_hand = [](const Operand& input) { return input.is_saved || !input.tensor; };
  const Schema& schema = step.op->schema();
  return schema.has_decomposition && !schema.side_effects &&
         std::ranges::all_of(step.inputs, is_at_hand);
}

std::vector<Tensor> saved_inputs(const Step& step) {
  std::vector<Tensor> inputs;
  inputs.reserve(step.inputs.size());
  for (const Operand& input : step.inputs) {
    inputs.push_back(tracked_alias(input, input.origin));
  }
  return inputs;
}

/// Passes each wanted input through a step of its own, where an inner sweep stops. So two inputs
/// that are the same tensor, or depend on each other, still get only their own shares.
std::vector<Tensor> set_apart(std::vector<Tensor> inputs, const std::vector<bool>& wanted) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (wanted[index]) {
      const Tensor given = std::exchange(inputs[index], inputs[index].alias());
      if (is_tracked(given)) {
        record_copy(given, inputs[index]);
      } else {
        record_variable(inputs[index], GradRequest::write);
      }
    }
  }
  return inputs;
}

}  // namespace

Sweep::Sweep(std::vector<Origin> results, const std::vector<Origin>& targets, SweepOptions options)
    : results_(std::move(results)), options_(std::move(options)) {
  const auto sequence_of = [](const Origin& origin) { return origin.step->sequence; };
  collect(targets.empty() ? 0 : std::ranges::min(targets | std::views::transform(sequence_of)));

  for (const Origin& target : targets) {
    if (const auto place = places_.find(target.step.get()); place != places_.end()) {
      visits_[place->second].is_target = true;
    }
  }
  for (Visit& visit : visits_) {
    const Step& step = *visit.step;
    visit.is_target = visit.is_target || (targets.empty() && step.is_variable());
    visit.leads_on = std::ranges::any_of(
        step.inputs, [this](const Operand& input) { return is_wanted(input.origin); });
    visit.gradients.resize(step.outputs.size());
    if (visit.leads_on) {
      check_differentiable(step);
    }
  }
}

/// A step from before the earliest target cannot lead to one.
void Sweep::collect(uint64_t earliest) {
  const auto reach = [&](const Origin& origin) {
    if (origin && origin.step->sequence >= earliest &&
        places_.emplace(origin.step.get(), 0).second) {
      visits_.push_back({.step = origin.step});
    }
  };
  std::ranges::for_each(results_, reach);
  for (size_t next = 0; next < visits_.size();) {
    for (const Operand& input : visits_[next++].step->inputs) {
      reach(input.origin);
    }
  }

  std::ranges::sort(visits_, {}, [](const Visit& visit) { return visit.step->sequence; });
  for (size_t place = 0; place < visits_.size(); ++place) {
    places_[visits_[place].step.get()] = place;
  }
}

bool Sweep::is_wanted(const Origin& origin) const {
  const auto place = places_.find(origin.step.get());
  return place != places_.end() &&
         (visits_[place->second].is_target || visits_[place->second].leads_on);
}

void Sweep::accumulate(const Origin& origin, const Tensor& gradient) {
  if (gradient && is_wanted(origin)) {
    Tensor& total = visits_[places_.at(origin.step.get())].gradients[origin.output];
    total = total ? sum_of(total, gradient) : gradient;
  }
}

void Sweep::run(const std::vector<Tensor>& heads) {
  const Differentiating differentiating;
  const Recording recording(options_.record);
  for (size_t index = 0; index < results_.size(); ++index) {
    accumulate(results_[index], heads[index]);
  }

  for (Visit& visit : visits_ | std::views::reverse) {
    options_.cancellation.check();
    const auto is_present = [](const Tensor& tensor) { return static_cast<bool>(tensor); };
    if (visit.leads_on && std::ranges::any_of(visit.gradients, is_present)) {
      pass_back(visit);
    }

    if (!visit.is_target) {
      visit.gradients.clear();
    }
    if (visit.leads_on && !options_.keep && !options_.record) {
      visit.step->release();
    }
  }
}

void Sweep::pass_back(const Visit& visit) {
  const Step& step = *visit.step;
  std::vector<bool> wanted;
  wanted.reserve(step.inputs.size());
  for (const Operand& input : step.inputs) {
    wanted.push_back(is_wanted(input.origin));
  }

  std::vector<Tensor> gradients = visit.gradients;
  if (step.op) {
    gradients = step.op->schema().has_gradient ? through_hook(visit, wanted)
                                               : through_decomposition(visit, wanted);
  } else if (step.run) {
    gradients = through_run(visit, wanted);
  }
  for (size_t index = 0; index < gradients.size(); ++index) {
    if (gradients[index]) {
      const Operand& input = step.inputs[index];
      accumulate(input.origin, placed_like(gradients[index], input.tensor));
    }
  }
}

std::vector<Tensor> Sweep::through_hook(const Visit& visit, const std::vector<bool>& wanted) const {
  const Step& step = *visit.step;
  const auto shown = [this](const Operand& operand, const Origin& origin) {
    const bool is_tracked = options_.record && operand.is_saved && is_floating(operand.tensor);
    return is_tracked ? tracked_alias(operand, origin) : operand.restored();
  };

  Operator::Record call{.inputs = {}, .attributes = step.attributes, .outputs = {}};
  for (const Operand& input : step.inputs) {
    call.inputs.push_back(shown(input, input.origin));
  }

  HookOptions options{
      .differentiate = [this](SubgraphGradient& request) { return through_subgraph(request); },
      .cancellation = options_.cancellation};
  std::vector<Tensor> upstream = visit.gradients;
  for (size_t index = 0; index < upstream.size(); ++index) {
    const Operand& output = step.outputs[index];
    call.outputs.push_back(shown(output, {visit.step, index}));
    options.reached.push_back(static_cast<bool>(upstream[index]));
    if (!upstream[index] && is_floating(output.tensor)) {
      upstream[index] = zeros_like(output.tensor);
    }
  }

  auto found = try_gradient(*step.op, call, upstream, wanted, options);
  if (!found && may_decompose(step)) {
    return through_decomposition(visit, wanted);
  }
  if (!found) {
    throw_declined_gradient(*step.op, call);
  }

  std::vector<Tensor> gradients = std::move(*found);
  for (size_t index = 0; index < gradients.size(); ++index) {
    if (gradients[index]) {
      gradients[index] = shaped_for_input(gradients[index], step, index);
    }
  }
  return gradients;
}

std::vector<Tensor> Sweep::through_decomposition(const Visit& visit,
                                                 const std::vector<bool>& wanted) const {
  const Step& step = *visit.step;
  if (options_.depth >= kMaxDecompositionDepth) {
    fail_at(step, ErrorCode::plugin_fault,
            fmt::format("decompositions are nested beyond the limit of {}", options_.depth));
  }

  const std::vector<Tensor> inputs = set_apart(saved_inputs(step), wanted);
  const Recording recording;
  const auto outputs = step.op->decompose(inputs, step.attributes,
                                          {.output_count = static_cast<int>(step.outputs.size()),
                                           .cancellation = options_.cancellation});
  if (!outputs) {
    fail_at(
        step, ErrorCode::unsupported,
        fmt::format("{}, and its decomposition declines this call",
                    step.op->schema().has_gradient ? "its gradient lacks a rank, size or element"
                                                   : "it has no gradient"));
  }
  return sweep_between(inputs, *outputs, visit.gradients, wanted);
}

std::vector<Tensor> Sweep::through_run(const Visit& visit, const std::vector<bool>& wanted) const {
  const Run& run = *visit.step->run;
  const std::vector<Tensor> inputs = set_apart(saved_inputs(*visit.step), wanted);
  const Recording recording;
  const std::vector<Tensor> outputs =
      replay(run.graph, inputs, {.device = run.device, .cancellation = options_.cancellation});
  return sweep_between(inputs, outputs, visit.gradients, wanted);
}

std::vector<Tensor> Sweep::through_subgraph(SubgraphGradient& request) const {
  std::vector<bool> wanted = request.wanted;
  for (size_t index = 0; index < wanted.size(); ++index) {
    wanted[index] = wanted[index] && is_floating(request.inputs[index]);
  }

  const std::vector<Tensor> inputs = set_apart(request.inputs, wanted);
  std::vector<Tensor> outputs;
  {
    const Recording recording;
    outputs = request.builder
                  ? replay(request.graph, inputs, *request.builder)
                  : replay(request.graph, inputs, {.cancellation = options_.cancellation});
  }

  std::vector<Tensor> heads = request.output_gradients;
  for (size_t index = 0; index < heads.size(); ++index) {
    heads[index] = heads[index] ? head_for(outputs[index], heads[index]) : Tensor();
  }
  return sweep_between(inputs, outputs, heads, wanted);
}

std::vector<Tensor> Sweep::sweep_between(const std::vector<Tensor>& inputs,
                                         const std::vector<Tensor>& outputs,
                                         const std::vector<Tensor>& heads,
                                         const std::vector<bool>& wanted) const {
  std::vector<Origin> targets;
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index]) {
      targets.push_back(origin_of(inputs[index]));
    }
  }

  if (targets.empty()) {
    return std::vector<Tensor>(wanted.size());
  }

  // An output without a head has no part in it, and need not even be differentiable.
  std::vector<Origin> results(outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    results[index] = heads[index] ? origin_of(outputs[index]) : Origin();
  }
  Sweep inner(std::move(results), targets,
              {.record = options_.record,
               .cancellation = options_.cancellation,
               .depth = options_.depth + 1});
  inner.run(heads);

  std::vector<Tensor> gradients(wanted.size());
  for (size_t index = 0; index < wanted.size(); ++index) {
    gradients[index] = wanted[index] ? inner.gradient_at(origin_of(inputs[index])) : Tensor();
  }
  return gradients;
}

Tensor Sweep::gradient_at(const Origin& target) const {
  const auto place = places_.find(target.step.get());
  return place == places_.end() ? Tensor() : visits_[place->second].gradients[target.output];
}

std::vector<Origin> Sweep::variables() const {
  std::vector<Origin> found;
  for (const Visit& visit : visits_) {
    if (visit.step->is_variable()) {
      found.push_back({.step = visit.step});
    }
  }
  return found;
}

}  // namespace tenon::train
