#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "opctl/check/compare.hpp"
#include "opctl/check/filling.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

/// The elements that repeat to make identity matrices of the last two axes.
std::vector<Number> identity_elements(const Operand& operand) {
  if (operand.rank() < 2 || operand.count() == 0) {
    return {1};
  }

  const int64_t columns = operand.shape.back();
  const int64_t rows = operand.shape[operand.rank() - 2];
  std::vector<Number> elements(rows * columns);
  for (int64_t row = 0; row < std::min(rows, columns); ++row) {
    elements[(row * columns) + row] = 1;
  }
  return elements;
}

/// Whether a rejection is one that no hook could have made, such as that of an index out of range.
bool is_due_to_elements(const Trial& trial) {
  const Schema& schema = trial.subject.schema;
  bool has_indices = false;
  bool has_empty_input = false;
  Case zeros = trial.call;
  Case ones = trial.call;
  Case identities = trial.call;
  for (const size_t index : data_inputs(schema, trial.call)) {
    const Operand& operand = trial.call.inputs[index];
    has_indices |= takes_indices(slot_of(schema, index));
    has_empty_input |= operand.count() == 0;
    zeros.inputs[index].elements = {0};
    ones.inputs[index].elements = {1};
    identities.inputs[index] = {operand.dtype, operand.shape, identity_elements(operand)};
  }

  // No index is in range of an empty axis.
  const auto runs = [&](const Case& call) { return !run_case(trial.subject, call).error; };
  return (has_indices && has_empty_input) || runs(zeros) || runs(ones) || runs(identities);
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

/// Compares an output of two runs whose memory held different poisons.
void require_written(const std::string& name, const Array& first, const Array& second) {
  if (first.shape != second.shape) {
    throw Violation("outputs", "the shape of " + name + " changes from one call to the next");
  }
  if (first.dtype != DType::boolean && first.bytes == second.bytes) {
    return;
  }

  const int64_t size = element_bytes(first.dtype);
  for (int64_t index = 0, count = first.count(); index < count; ++index) {
    const char* fault = nullptr;
    if (is_filled_with(first, index, kPoison) && is_filled_with(second, index, kOtherPoison)) {
      fault = "is never written, or is copied from outside an input";
    } else if (std::memcmp(first.element(index), second.element(index), size) != 0) {
      fault = "changes from one call to the next: is uninitialised memory read?";
    } else if (first.dtype == DType::boolean && *first.element(index) > std::byte{1}) {
      fault = "is a bool that is neither 0 nor 1";
    }
    if (fault != nullptr) {
      throw Violation("outputs", fmt::format("{}{} {}", name, first.place_text(index), fault));
    }
  }
}

}  // namespace

bool is_runnable(const Subject& subject, const Case& call) {
  constexpr int64_t kMostElements = int64_t{1} << 19U;
  const auto is_small = [](const ValueType& output) {
    return !output.shape.is_known() || output.shape.known().count() <= kMostElements;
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

bool check_kernel(const Trial& trial) {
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
    throw Violation("coverage",
                    "the hooks accept a call that no kernel takes: " + outcome.error->cause());
  }
  throw Violation("kernel", "the hooks accept a call that then fails: " + outcome.error->cause());
}

bool check_outputs(const Trial& trial) {
  const Schema& schema = trial.subject.schema;
  if (!trial.outcome.outputs) {
    return false;
  }

  const Outcome again = run_case(trial.subject, trial.call, {.poison = kOtherPoison});
  if (schema.side_effects) {
    return false;
  }
  if (again.error) {
    throw Violation("outputs", "a second call fails: " + again.error->cause());
  }
  for (size_t output = 0; output < again.outputs->size(); ++output) {
    require_written(output_name(schema, output), trial.outcome.outputs->at(output),
                    again.outputs->at(output));
  }
  return true;
}

}  // namespace tenon::opctl::check
