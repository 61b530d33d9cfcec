#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "opctl/check/attributes.hpp"
#include "opctl/check/compare.hpp"
#include "opctl/check/example.hpp"
#include "opctl/check/filling.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

/// Whether the call fails before it has read any element, on memory that tells.
bool fails_without_reading(const Trial& trial) {
  const Subject& subject = trial.subject;
  std::deque<Pages> memory;
  std::vector<Tensor> inputs;
  inputs.reserve(trial.call.inputs.size());
  for (const Operand& input : trial.call.inputs) {
    inputs.push_back(Array::of(input).tensor(subject.runtime));
  }
  for (const size_t index : data_inputs(subject.schema, trial.call)) {
    const Operand& input = trial.call.inputs[index];
    const Pages& pages = memory.emplace_back(input.count() * element_bytes(input.dtype), PROT_READ);
    inputs[index] = Tensor::over(subject.runtime, input.dtype, input.shape, pages.data());
  }

  try {
    subject.op(inputs, attributes_of(subject.runtime, subject.schema, trial.call),
               {.device = subject.home, .output_count = trial.call.output_count});
    return false;
  } catch (const Error&) {
    return std::ranges::none_of(memory, &Pages::were_touched);
  }
}

/// Whether the call is decomposed and prepared without an error, which takes no elements.
bool can_be_planned(const Trial& trial) {
  const Subject& subject = trial.subject;
  try {
    const Graph graph = graph_of(subject.runtime, subject.op, trial.call);
    subject.runtime.compile(graph, {.mode = Mode::graph, .device = subject.home}).warm();
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Whether the operator is one that demands something of its elements, such as a sum of 1.
bool demands_elements(const Subject& subject) {
  std::optional<Case> call = example_of(subject.schema);
  if (!call) {
    return false;
  }
  return std::ranges::any_of(std::array<Number, 3>{0, -1, NAN}, [&](Number number) {
    for (const size_t index : data_inputs(subject.schema, *call)) {
      call->inputs[index].elements = {holds(call->inputs[index].dtype, number) ? number : 0};
    }
    return run_case(subject, *call).failed_with(ErrorCode::invalid_input);
  });
}

/// Whether a rejection is one that no hook could have made, such as that of an index out of range.
bool is_due_to_elements(const Trial& trial) {
  const Schema& schema = trial.subject.schema;
  bool has_indices = false;
  bool has_empty_input = false;
  for (const size_t index : data_inputs(schema, trial.call)) {
    has_indices |= takes_indices(slot_of(schema, index));
    has_empty_input |= trial.call.inputs[index].count() == 0;
  }

  // No index is in range of an empty axis, and no elements meet a demand.
  const bool lacks_elements =
      has_empty_input && trial.outcome.failed_with(ErrorCode::invalid_input);
  return (lacks_elements && has_indices) ||
         (can_be_planned(trial) &&
          (!fails_without_reading(trial) || (lacks_elements && demands_elements(trial.subject))));
}

/// Whether the shape hook has yet to see some contents, as those that need a conversion.
bool is_shape_pending(const Trial& trial) {
  const Subject& subject = trial.subject;
  const auto is_open = [](const ValueType& output) { return !output.shape.is_known(); };
  return !subject.schema.data_dependent &&
         std::ranges::any_of(graph_of(subject.runtime, subject.op, trial.call).infer().outputs,
                             is_open);
}

bool is_filled_with(const Array& array, int64_t index, std::byte poison) {
  return std::all_of(array.element(index), array.element(index + 1),
                     [poison](std::byte byte) { return byte == poison; });
}

bool have_same_element(const Array& first, const Array& second, int64_t index) {
  return std::equal(first.element(index), first.element(index + 1), second.element(index));
}

/// Finds out why an element differs between two runs whose memory held different poisons.
[[noreturn]] void blame_difference(const Trial& trial, size_t output, int64_t index,
                                   const Array& second) {
  const Array& first = trial.outcome.outputs->at(output);
  const auto changes = [&](const Way& way) {
    const std::optional<Arrays> again = run_case(trial.subject, trial.call, way).outputs;
    return !again || again->at(output).shape != first.shape ||
           !have_same_element(first, again->at(output), index);
  };

  const std::string name = output_name(trial.subject.schema, output) + first.place_text(index);
  if (changes({})) {
    throw Violation(
        "outputs",
        name + " changes from one call to the next: it keeps state without declaring side effects");
  }
  if (changes({.input_poison = kOtherPoison})) {
    throw Violation("reads",
                    name + " depends on memory before, after or between an input's elements");
  }
  const bool is_blank =
      is_filled_with(first, index, kPoison) && is_filled_with(second, index, kOtherPoison);
  throw Violation("outputs",
                  name + (is_blank ? " is never written"
                                   : " depends on what an output or workspace held before"));
}

/// Compares an output with that of a run whose memory held another poison.
void require_written(const Trial& trial, size_t output, const Array& second) {
  const std::string name = output_name(trial.subject.schema, output);
  const Array& first = trial.outcome.outputs->at(output);
  if (first.shape != second.shape) {
    throw Violation("outputs", "the shape of " + name + " changes from one call to the next");
  }
  if (first.dtype != DType::boolean && first.bytes == second.bytes) {
    return;
  }

  for (int64_t index = 0, count = first.count(); index < count; ++index) {
    if (!have_same_element(first, second, index)) {
      blame_difference(trial, output, index, second);
    }
    if (first.dtype == DType::boolean && *first.element(index) > std::byte{1}) {
      throw Violation("outputs",
                      name + first.place_text(index) + " is a bool that is neither 0 nor 1");
    }
  }
}

}  // namespace

bool is_runnable(const Subject& subject, const Case& call) {
  constexpr int64_t kMostElements = int64_t{1} << 21U;
  const auto is_small = [&](const ValueType& output) {
    return !output.shape.is_known() ||
           output.shape.known().count() <= std::max(call.count(), kMostUsualElements);
  };

  try {
    return call.count() <= kMostElements &&
           std::ranges::all_of(graph_of(subject.runtime, subject.op, call).infer().outputs,
                               is_small);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::plugin_fault) {
      throw Violation("hooks", "a hook is at fault: " + error.cause());
    }
    return false;
  }
}

bool check_kernel(Trial& trial) {
  const Outcome& outcome = trial.outcome;
  if (!outcome.error) {
    return true;
  }
  if ((outcome.failed_with(ErrorCode::invalid_input) &&
       (is_shape_pending(trial) || is_due_to_elements(trial))) ||
      (outcome.failed_with(ErrorCode::out_of_memory) && trial.call.is_extreme())) {
    return false;
  }

  if (outcome.failed_with(ErrorCode::unsupported)) {
    if (!outcome.error->cause().starts_with("no kernel") && !is_missing_operator(*outcome.error) &&
        is_due_to_elements(trial)) {
      return false;
    }
    throw Violation("coverage",
                    "the hooks accept a call that no kernel takes: " + outcome.error->cause());
  }
  throw Violation("kernel", "the hooks accept a call that then fails: " + outcome.error->cause());
}

bool check_outputs(Trial& trial) {
  const Schema& schema = trial.subject.schema;
  if (!trial.outcome.outputs) {
    return false;
  }

  const Outcome again =
      run_case(trial.subject, trial.call, {.poison = kOtherPoison, .input_poison = kOtherPoison});
  if (schema.side_effects) {
    return false;
  }
  if (again.error) {
    throw Violation("outputs", "a second call fails: " + again.error->cause());
  }
  for (size_t output = 0; output < again.outputs->size(); ++output) {
    require_written(trial, output, again.outputs->at(output));
  }
  return true;
}

bool check_reads(Trial& trial) {
  const Subject& subject = trial.subject;
  if (subject.home != Device(subject.runtime) ||
      std::ranges::all_of(subject.kernels, &KernelInfo::fusable)) {
    return false;
  }
  run_case(subject, trial.call, {.is_fenced = true});
  return true;
}

}  // namespace tenon::opctl::check
