#include "step_checks.hpp"

#include <fmt/format.h>

#include <tenon/core/tracing.hpp>

namespace tenon::train {
namespace {

std::string name_of_input(const Step& step, size_t index) {
  if (step.op) {
    return slot_at(step.op->schema().inputs, index).name;
  }
  return step.run ? step.run->graph.inputs()[index].name : "source";
}

void check_unchanged(const Step& step) {
  const auto is_changed = [](const Operand& operand) {
    return operand.is_saved && operand.tensor.version() != operand.version;
  };
  const auto fail_for = [&step](const char* role, const std::string& name) {
    fail_at(step, ErrorCode::invalid_input,
            fmt::format("its gradient needs {} '{}', which was changed in place after the call",
                        role, name));
  };

  for (size_t index = 0; index < step.inputs.size(); ++index) {
    if (is_changed(step.inputs[index])) {
      fail_for("input", name_of_input(step, index));
    }
    if (step.inputs[index].was_overwritten) {
      fail_at(step, ErrorCode::invalid_input,
              fmt::format("input '{}' is a recorded result that was changed in place",
                          name_of_input(step, index)));
    }
  }
  for (size_t index = 0; step.op && index < step.outputs.size(); ++index) {
    if (is_changed(step.outputs[index])) {
      fail_for("output", slot_at(step.op->schema().outputs, index).name);
    }
  }
}

}  // namespace

void fail_at(const Step& step, ErrorCode code, const std::string& cause) {
  if (!step.op) {
    const char* subject = step.run ? "a compiled function" : "a copy";
    throw Error(code, fmt::format("{}: {}", subject, cause), "", cause);
  }

  const Schema& schema = step.op->schema();
  throw Error(code,
              fmt::format("{} (plugin {} {}): {}", schema.name, schema.plugin,
                          schema.plugin_version, cause),
              schema.name, cause);
}

void check_differentiable(const Step& step) {
  const Schema* schema = step.op ? &step.op->schema() : nullptr;
  if (schema != nullptr && !schema->has_gradient &&
      (!schema->has_decomposition || schema->side_effects)) {
    fail_at(step, ErrorCode::unsupported, "it has no gradient");
  }
  if (step.run && has_side_effects(step.run->graph)) {
    fail_at(step, ErrorCode::unsupported,
            "its gradient would repeat its side effects: differentiate its graph");
  }
  if (step.is_released) {
    fail_at(step, ErrorCode::invalid_input,
            "an earlier backward pass released what its gradient needs: ask that one to keep it");
  }
  check_unchanged(step);
}

}  // namespace tenon::train
