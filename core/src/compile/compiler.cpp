#include "compile/compiler.hpp"

#include "compile/assembler.hpp"
#include "compile/lowering.hpp"
#include "compile/memory_plan.hpp"
#include "compile/rewriter.hpp"
#include "device/runtime_state.hpp"
#include "infer/ports.hpp"

namespace tenon::detail {
namespace {

/// Adds the nodes that have to run, and gives the values that stand for the graph's inputs.
std::vector<Program::Id> assemble(const CompileJob& job, Inferrer& inferrer, Assembler& assembler) {
  const GraphBody& graph = job.graph;
  std::vector<Program::Id> ids(graph.values.size(), Program::kNone);
  std::vector<Program::Id> inputs;
  for (const int32_t input : graph.input_values) {
    ids[input] = inputs.emplace_back(assembler.program().add_value(
        {.type = make_shell(job.device, inferrer.fact(input).header())}));
  }

  const auto ids_of = [&](std::vector<int32_t> values) {
    for (int32_t& value : values) {
      if (value != Graph::kAbsent && ids[value] == Program::kNone) {
        ids[value] = assembler.folder().add_constant(graph.values[value].constant);
      }
      value = value == Graph::kAbsent ? Program::kNone : ids[value];
    }
    return values;
  };
  for (const int32_t index : graph.nodes_to_run()) {
    job.cancellation.check();
    const GraphNode& node = graph.nodes[index];
    std::ranges::copy(assembler.add({.op = node.op,
                                     .attributes = inferrer.settled_attributes(index),
                                     .inputs = ids_of(node.inputs),
                                     .source = index},
                                    node.output_count),
                      ids.begin() + node.first_output);
  }

  assembler.program().set_outputs(ids_of(graph.output_values));
  assembler.program().drop_unused_from(0);
  return inputs;
}

}  // namespace

Plan make_plan(const CompileJob& job, std::span<const ValueType> inputs,
               std::vector<std::string>& warnings) {
  Inferrer inferrer(job.graph);
  inferrer.run(inputs);
  check_output_types(job.graph, inferrer, warnings);

  RuntimeState& runtime = job.device.runtime();
  const Mode mode = job.options.mode;
  std::vector<const Rewrite*> rewrites;
  if (mode == Mode::compiled && job.options.rewrite) {
    rewrites = runtime.registry().rewrites(job.device.kind().name);
  }

  Program program(job.graph);
  Folder folder(program, job.cache, {.device = &runtime.host(), .cancellation = &job.cancellation},
                mode);
  Assembler assembler(program, folder, {.device = &job.device, .cancellation = &job.cancellation},
                      rewrites);
  const std::vector<Program::Id> input_values = assemble(job, inferrer, assembler);
  if (!rewrites.empty()) {
    apply_rewrites(assembler, rewrites);
    assembler.decompose_the_rest();
  }

  Plan plan{.graph = job.graph, .device = job.device, .mode = mode};
  lower(program, folder, input_values,
        form_units(program, job.device, mode == Mode::compiled && job.options.fuse),
        &job.cancellation, plan);
  plan_memory(plan);
  return plan;
}

}  // namespace tenon::detail
