#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <tenon/core/tracing.hpp>
#include <utility>

#include "opctl/cuts.hpp"
#include "opctl/disparity.hpp"
#include "opctl/execution.hpp"
#include "opctl/json.hpp"
#include "opctl/made_inputs.hpp"
#include "opctl/mapped_files.hpp"
#include "opctl/progress.hpp"
#include "opctl/terminal.hpp"
#include "opctl/tolerances.hpp"

namespace tenon::opctl {
namespace {

struct ComparedValue {
  ValueType type;
  Disparity disparity;

  [[nodiscard]] bool differs() const { return !disparity.complaint.empty(); }
};

/// What `compare` found.
struct ComparisonReport {
  /// Such as "compiled on cpu".
  std::string subject;
  std::string reference;

  std::vector<ValueType> made_inputs = {};
  std::vector<ComparedValue> values = {};

  /// The earliest value that was found to differ.
  std::optional<ComparedValue> first = std::nullopt;
};

/// Gives the allowance for a value, by its name and dtype.
using Allowances = std::function<Allowance(const std::string&, DType)>;

/// Gives the model anew, so that its random numbers start from their beginning.
using FreshGraph = std::function<Graph()>;

std::vector<ComparedValue> compare_values(const NamedTensors& actual, const NamedTensors& expected,
                                          const Allowances& allowances) {
  std::vector<ComparedValue> values;
  for (const auto& [name, tensor] : actual) {
    values.push_back({.type = {name, tensor.dtype(), tensor.shape()},
                      .disparity = disparity_of(fmt::format("'{}'", name), tensor, expected[name],
                                                allowances(name, tensor.dtype()))});
  }
  return values;
}

std::optional<ComparedValue> first_that_differs(const std::vector<ComparedValue>& values) {
  const auto found = std::ranges::find_if(values, &ComparedValue::differs);
  return found == values.end() ? std::nullopt : std::optional(*found);
}

/// The execution of the part of a model that computes the named values.
Execution part_of(const Execution& whole, const std::vector<std::string>& names) {
  const Graph& graph = whole.function.graph();
  const Graph part = graph.select(names);
  const auto is_dropped = [&](const std::string& name) {
    return std::ranges::count(graph.inputs(), name, &ValueType::name) >
           std::ranges::count(part.inputs(), name, &ValueType::name);
  };

  Execution execution = whole;
  execution.function = graph.runtime().compile(part, whole.function.options());
  std::erase_if(execution.shapes, [&](const ValueType& type) { return is_dropped(type.name); });
  execution.inputs = {};
  for (const auto& [name, tensor] : whole.inputs) {
    if (!is_dropped(name)) {
      execution.inputs.add(name, tensor);
    }
  }
  return execution;
}

std::string engine_label(const Function& function) {
  return fmt::format("{} on {}", name_of(function.options().mode), function.device().name());
}

/// Finds by bisection the first cut at which the two functions of one graph differ.
std::optional<ComparedValue> find_parting(const Function& subject, const Function& reference,
                                          const FreshGraph& fresh, const NamedTensors& inputs,
                                          const Allowances& allowances, Progress& progress) {
  const Allowances lenient = [&allowances](const std::string& name, DType dtype) {
    Allowance allowance = allowances(name, dtype);
    allowance.forgives_flips = true;
    return allowance;
  };
  std::vector<std::string> outputs;
  std::ranges::transform(subject.graph().outputs(), std::back_inserter(outputs), &ValueType::name);
  const Graph live = subject.graph().select(outputs);
  const Cuts cuts(live);

  std::optional<ComparedValue> first;
  for (size_t low = 0, high = cuts.count(); low < high;) {
    progress.show(fmt::format("looking among {} nodes for where they part", high - low));
    const size_t middle = low + ((high - low) / 2);
    const auto run_as = [&](const Function& function) {
      return run_part(fresh().select(outputs).select(cuts.crossing(middle)), function.options(),
                      inputs);
    };
    const std::optional<ComparedValue> found =
        first_that_differs(compare_values(run_as(subject), run_as(reference), lenient));
    if (found) {
      first = found;
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return first;
}

/// A file's tensors in the graph's order. If their names mean nothing, they are the outputs.
NamedTensors read_expected(const Graph& graph, const std::string& file) {
  const NamedTensors saved = graph.runtime().read_tensors(std::filesystem::path(file));
  if (!saved.left_out().empty()) {
    throw Error(saved.left_out().front().error);
  }
  if (saved.empty()) {
    throw Error(ErrorCode::invalid_input, fmt::format("'{}' holds no tensors", file));
  }

  std::vector<NamedTensors::Entry> entries(saved.begin(), saved.end());
  const auto value_of = [&graph](const NamedTensors::Entry& entry) {
    return entry.first.empty() ? Graph::kAbsent : value_named(graph, entry.first);
  };
  if (entries.size() == graph.outputs().size() &&
      std::ranges::count(entries, Graph::kAbsent, value_of) == std::ssize(entries)) {
    for (size_t output = 0; output < entries.size(); ++output) {
      entries[output].first = graph.outputs()[output].name;
    }
  }
  std::ranges::stable_sort(entries, {}, value_of);

  NamedTensors expected;
  for (auto& [name, tensor] : entries) {
    expected.add(std::move(name), std::move(tensor));
  }
  return expected;
}

std::optional<Graph::Node> producer_of(const Graph& graph, const std::string& name) {
  const int32_t value = value_named(graph, name);
  for (size_t index = 0; index < graph.node_count(); ++index) {
    if (Graph::Node node = graph.node(index); std::ranges::count(node.outputs, value) > 0) {
      return node;
    }
  }
  return std::nullopt;
}

void print_comparison_as_json(const ComparisonReport& report,
                              const std::optional<Graph::Node>& node) {
  std::vector<Json> values;
  for (const ComparedValue& value : report.values) {
    Json& json = values.emplace_back(value.type);
    json.set("agrees", !value.differs());
    json.set("largest_error", value.disparity.largest_error);
  }

  Json first;
  if (report.first) {
    first = Json::object({{"node", node ? Json(node->name) : Json()},
                          {"op", node ? Json(node->op.name()) : Json()},
                          {"value", report.first->type.name},
                          {"message", report.first->disparity.complaint}});
  }
  Json::object(
      {{"subject", report.subject},
       {"reference", report.reference},
       {"agree", !report.first},
       {"made_inputs", std::vector<Json>(report.made_inputs.begin(), report.made_inputs.end())},
       {"values", values},
       {"first_difference", first}})
      .print();
}

void print_comparison(const ComparisonReport& report) {
  if (!report.made_inputs.empty()) {
    Table made;
    list_made_inputs(report.made_inputs, made);
    made.print();
    fmt::print("\n");
  }

  Table table({"", "NAME", "TYPE", ">LARGEST ERROR"});
  for (const ComparedValue& value : report.values) {
    table.add({value.differs() ? "DIFFERS" : "ok", value.type.name,
               type_label(value.type.dtype, value.type.shape),
               fmt::format("{:.3g}", value.disparity.largest_error)});
  }
  table.print();
  if (!report.first) {
    fmt::print("\n{} agrees with {}\n", report.subject, printable(report.reference));
  }
}

class CompareCommand : public Command {
 public:
  Options options() override {
    Options options = execution_.options_with_shapes();
    options.push_back(mode_option("--against-mode", against_mode_,
                                  "The mode that gives the expected values; eager by default"));
    options.push_back({"--against-device", &against_device_,
                       "The device that gives them; by default the host", "DEVICE"});
    options.push_back({"--expected", &expected_,
                       "Saved values to hold it against instead: outputs and inner values by name",
                       "FILE"});
    options.push_back({.name = "--rtol",
                       .target = &relative_,
                       .help = "The relative tolerance; 2e-4 by default, and more for 16 or 8 bits",
                       .value = "X",
                       .minimum = 0});
    options.push_back(
        {.name = "--atol",
         .target = &absolute_,
         .help = "The absolute one; by default that share of a tensor's usual magnitude",
         .value = "X",
         .minimum = 0});
    return options;
  }

  void run(const Settings& settings) override {
    if (!expected_.empty() && !(against_mode_.empty() && against_device_.empty())) {
      throw UsageError("--expected takes the place of --against-mode and --against-device");
    }

    Settings repeating = settings;
    repeating.plugin_options.emplace_back("repeat_draws=true");
    const Execution execution = execution_.prepare(repeating);
    const ComparisonReport report =
        expected_.empty() ? against_engine(execution) : against_file(execution);
    check_mapped_files();

    const std::optional<Graph::Node> node =
        report.first ? producer_of(execution.function.graph(), report.first->type.name)
                     : std::nullopt;
    if (settings.json) {
      print_comparison_as_json(report, node);
    } else {
      print_comparison(report);
    }
    if (report.first) {
      const std::string place =
          node ? fmt::format(" at node '{}' ({})", printable(node->name), node->op.name()) : "";
      const char* advice =
          expected_.empty() || report.made_inputs.empty()
              ? ""
              : "\n  inputs were made up: give those that the values were saved for, with --input";
      throw Error(ErrorCode::invalid_input,
                  fmt::format("{} parts from {}{}\n  {}{}", report.subject, report.reference, place,
                              printable(report.first->disparity.complaint), advice));
    }
  }

 private:
  static constexpr double kUnset = -1;

  [[nodiscard]] Allowances allowances_for(const Graph& graph, const NamedTensors& inputs) const {
    return [this, usual = UsualTolerances(graph, types_of_tensors(inputs))](const std::string& name,
                                                                            DType dtype) {
      return Allowance{.relative = relative_ == kUnset ? usual.of(name, dtype) : relative_,
                       .absolute = absolute_ == kUnset ? std::nullopt : std::optional(absolute_)};
    };
  }

  /// What a graph has drawn lasts as long as it does, so one with side effects is read again.
  [[nodiscard]] FreshGraph fresh_graphs(const Graph& graph) const {
    if (!has_side_effects(graph)) {
      return [graph] { return graph; };
    }
    return [this, graph] { return execution_.prepare(graph.runtime()).function.graph(); };
  }

  [[nodiscard]] ComparisonReport against_engine(const Execution& execution) const {
    const Function& subject = execution.function;
    const Graph& graph = subject.graph();
    CompileOptions options{.mode = against_mode_.empty() ? Mode::eager : mode_named(against_mode_)};
    if (!against_device_.empty()) {
      options.device = against_device_;
    }
    const Function reference = graph.runtime().compile(graph, options);
    ComparisonReport report{.subject = engine_label(subject), .reference = engine_label(reference)};

    Progress progress("running " + report.reference);
    const FreshGraph fresh = fresh_graphs(graph);
    NamedTensors expected;
    const NamedTensors inputs =
        try_inputs(execution, [&](const NamedTensors& tried, const Cancellation& cancellation) {
          expected =
              graph.runtime().compile(fresh(), options)(tried, {.cancellation = cancellation});
        });
    report.made_inputs = made_among(inputs, execution);
    const Allowances allowances = allowances_for(graph, inputs);

    progress.show("running " + report.subject);
    report.values = compare_values(subject(inputs), expected, allowances);
    report.first = first_that_differs(report.values);
    if (report.first) {
      report.first = find_parting(subject, reference, fresh, inputs, allowances, progress)
                         .value_or(*report.first);
    }
    return report;
  }

  [[nodiscard]] ComparisonReport against_file(const Execution& execution) const {
    const Function& subject = execution.function;
    const Graph& graph = subject.graph();
    const NamedTensors expected = read_expected(graph, expected_);
    ComparisonReport report{.subject = engine_label(subject), .reference = expected_};

    std::vector<std::string> names;
    for (const auto& [name, tensor] : expected) {
      names.push_back(name);
    }
    const Progress progress("running " + report.subject);
    const Execution part = part_of(execution, names);
    NamedTensors actual;
    const NamedTensors inputs =
        try_inputs(part, [&](const NamedTensors& tried, const Cancellation& cancellation) {
          actual = part.function(tried, {.cancellation = cancellation});
        });
    report.made_inputs = made_among(inputs, part);
    report.values = compare_values(actual, expected, allowances_for(part.function.graph(), inputs));
    report.first = first_that_differs(report.values);
    return report;
  }

  ExecutionOptions execution_;
  std::string against_mode_;
  std::string against_device_;
  std::string expected_;
  double relative_ = kUnset;
  double absolute_ = kUnset;
};

const CommandRegistration<CompareCommand> kCompare(
    "compare",
    {.summary =
         "Hold a model against another mode, device or saved values, and say where they part",
     .examples = {
         "opctl compare encoder.onnx --input tokens.npz",
         "opctl compare resnet.onnx --input images.npy --device cuda --against-mode compiled",
         "opctl compare resnet.onnx --input images.npy --expected scores.npz --rtol 1e-4"}});

}  // namespace
}  // namespace tenon::opctl
