#include "compile/scheduling.hpp"

#include <algorithm>
#include <utility>

#include "compile/assembler.hpp"
#include "compile/lifetimes.hpp"
#include "compile/lowering.hpp"
#include "compile/rewriter.hpp"
#include "compile/widening.hpp"
#include "device/runtime_state.hpp"

namespace tenon::detail {
namespace {

/// Adds a graph's nodes to a program.
class Translation {
 public:
  Translation(const CompileJob& job, Inferrer& inferred, Assembler& assembler)
      : job_(job),
        inferred_(inferred),
        assembler_(assembler),
        ids_(job.graph.values.size(), Program::kNone) {}

  /// Gives the values that stand for the graph's inputs.
  std::vector<Program::Id> run() {
    const GraphBody& graph = job_.graph;
    Program& program = assembler_.program();
    for (size_t input = 0; input < graph.inputs.size(); ++input) {
      ids_[graph.input_values[input]] = program.add_value(
          {.type = make_shell(job_.device, assembler_.symbols().inputs()[input].header())});
    }

    const Sequel* sequel = job_.sequel;
    const std::vector<int32_t> needed =
        sequel != nullptr ? sequel->earlier_nodes : graph.nodes_to_run();
    for (const int32_t node : needed) {
      add(node);
    }
    program.set_outputs(ids_of(sequel != nullptr ? sequel->handed : graph.output_values));
    program.sweep(program.nodes_from(0));
    needed_values_ = ids_;

    if (!assembler_.symbols().empty() && sequel == nullptr) {
      note_the_others(needed);
    }
    return ids_of(graph.input_values);
  }

  /// What stands for each value that the graph's outputs need, if only for its shape.
  [[nodiscard]] const std::vector<Program::Id>& needed_values() const { return needed_values_; }

 private:
  std::vector<Program::Id> ids_of(std::vector<int32_t> values) {
    for (int32_t& value : values) {
      if (value != Graph::kAbsent && ids_[value] == Program::kNone) {
        ids_[value] = assembler_.folder().add_constant(job_.graph.values[value].constant);
      }
      value = value == Graph::kAbsent ? Program::kNone : ids_[value];
    }
    return values;
  }

  void add(int32_t index) {
    job_.cancellation.check();
    const GraphNode& node = job_.graph.nodes[index];
    if (!assembler_.symbols().empty() && has_unknown_sizes(node.attributes->slots())) {
      give_up_symbols();
    }

    const std::vector<Program::Id> outputs =
        assembler_.add({.op = node.op,
                        .attributes = inferred_.settled_attributes(index),
                        .inputs = ids_of(node.inputs),
                        .source = index},
                       node.output_count);
    std::ranges::copy(outputs, ids_.begin() + node.first_output);
  }

  /// A node that no output needs never runs, but its hooks must pass for each shape all the same.
  void note_the_others(const std::vector<int32_t>& needed) {
    const Program::Id first = assembler_.program().node_count();
    assembler_.set_decomposing(Assembler::Decomposing::never);
    for (int32_t node = 0; node < std::ssize(job_.graph.nodes); ++node) {
      if (!std::ranges::binary_search(needed, node)) {
        add(node);
      }
    }
    assembler_.program().discard_from(first);
  }

  const CompileJob& job_;
  Inferrer& inferred_;
  Assembler& assembler_;
  std::vector<Program::Id> ids_;
  std::vector<Program::Id> needed_values_;
};

/// The host computes 16-bit floats in float32. The rules that match a formula see it as it was
/// written first, with the rounding of its constants, and then all rules see it widened.
void rewrite(Assembler& assembler, std::span<const Rewrite* const> rules) {
  if (assembler.setting().device->is_host() && has_halves(assembler.program())) {
    const auto is_early = [](const Rewrite* rule) { return rule->stage < TENON_STAGE_LAYOUT; };
    apply_rewrites(assembler, rules.first(std::ranges::count_if(rules, is_early)));
    widen_layers(assembler);
  }
  apply_rewrites(assembler, rules);
  assembler.decompose_the_rest();
}

}  // namespace

std::shared_ptr<const Schedule> make_schedule(const CompileJob& job, Inferrer& inferred,
                                              std::unique_ptr<Symbols> symbols) {
  RuntimeState& runtime = job.device.runtime();
  const Mode mode = job.options.mode;
  std::vector<const Rewrite*> rewrites;
  if (mode == Mode::compiled && job.options.rewrite) {
    rewrites = runtime.registry().rewrites(job.device.kind().name);
  }

  const DimScope scope(symbols->dims());
  Program program(job.graph, job.device);
  Folder folder(program, job.cache, {.device = &runtime.host(), .cancellation = &job.cancellation},
                mode);
  Assembler assembler(program, folder, *symbols,
                      {.device = &job.device, .cancellation = &job.cancellation}, rewrites);
  Translation translation(job, inferred, assembler);
  const std::vector<Program::Id> inputs = translation.run();
  if (!rewrites.empty()) {
    rewrite(assembler, rewrites);
  }
  folder.check_unneeded(translation.needed_values());

  auto schedule = std::make_shared<Schedule>(
      Schedule{.graph = job.graph,
               .device = job.device,
               .mode = mode,
               .symbols = std::move(symbols),
               .needs_inference = assembler.hides_conflicts() || job.sequel != nullptr,
               .sequel = job.sequel != nullptr ? job.sequel->graph : nullptr});
  const std::vector<Growth> growths =
      mode == Mode::eager ? std::vector<Growth>()
                          : find_growths(program, inputs, places_of(job.graph, job.options.state));
  lower(program, folder, inputs, form_units(program, mode == Mode::compiled && job.options.fuse),
        growths, job.cancellation, *schedule);
  settle_lifetimes(*schedule);
  return schedule;
}

}  // namespace tenon::detail
