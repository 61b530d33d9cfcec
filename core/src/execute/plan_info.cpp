#include "execute/plan_info.hpp"

#include <algorithm>
#include <map>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {

StepInfo describe_step(const Plan& plan, const Schedule::Step& step) {
  const TenonTensor& output = state_of(plan.operand(step.outputs[0]).tensor);
  const Kernel* kernel = plan.kernel(step);
  StepInfo info{.node = plan.schedule->graph.nodes[step.source].name,
                .ops = {},
                .plugin = kernel == nullptr ? "" : kernel->plugin().info.name,
                .dtype = dtype_of(output),
                .shape = partial_shape_of(output)};
  for (const OperatorState* op : step.ops) {
    info.ops.push_back(op->schema.name);
  }
  return info;
}

PlanInfo describe_plan(const Plan& plan) {
  const Schedule& schedule = *plan.schedule;
  const auto buffer_of = [&schedule](Schedule::Id operand) {
    return operand == Schedule::kNone ? Schedule::kNone : schedule.operands[operand].buffer;
  };

  PlanInfo info{.steps = {}, .arena_bytes = plan.arena_bytes};
  std::map<Schedule::Id, std::vector<size_t>> writers;
  for (const Schedule::Step& step : schedule.steps) {
    std::vector<size_t>& sources = info.steps.emplace_back(describe_step(plan, step)).sources;
    for (const Schedule::Id input : step.inputs) {
      for (const size_t writer : writers[buffer_of(input)]) {
        if (std::ranges::count(sources, writer) == 0) {
          sources.push_back(writer);
        }
      }
    }
    for (const Schedule::Id output : step.outputs) {
      if (buffer_of(output) != Schedule::kNone) {
        writers[buffer_of(output)].push_back(info.steps.size() - 1);
      }
    }
  }

  if (const TenonGraph* sequel = schedule.sequel.get()) {
    info.steps.push_back({.node = sequel->nodes.back().name,
                          .ops = {format("{} nodes planned in the run", sequel->nodes.size())},
                          .plugin = ""});
  }
  return info;
}

}  // namespace tenon::detail
