#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>

#include "opctl/engine_options.hpp"
#include "opctl/graph_listing.hpp"
#include "opctl/made_inputs.hpp"
#include "opctl/model.hpp"
#include "opctl/profile.hpp"
#include "opctl/progress.hpp"
#include "opctl/terminal.hpp"

namespace tenon::opctl {
namespace {

/// A plan, and the inputs that it is for.
struct ShownPlan {
  std::vector<ValueType> inputs;
  PlanInfo plan;
};

ShownPlan plan_to_show(const Function& function, const std::vector<ValueType>& given) {
  const Progress progress("compiling");
  ShownPlan shown;
  try_input_types(function.graph(), given, [&](const std::vector<ValueType>& types) {
    shown = {.inputs = types, .plan = function.warm(types)};
  });
  return shown;
}

void print_plan(const ShownPlan& shown) {
  for (const ValueType& input : shown.inputs) {
    fmt::print("input {}: {}\n", printable(input.name), type_label(input.dtype, input.shape));
  }
  fmt::print("\n");

  Table table({">STEP", "OPERATORS", "OUTPUT", "READS", "PLUGIN", "NODE"});
  for (size_t index = 0; index < shown.plan.steps.size(); ++index) {
    constexpr size_t kMostSources = 4;
    const StepInfo& step = shown.plan.steps[index];
    const std::span sources(step.sources.data(), std::min(step.sources.size(), kMostSources));
    table.add({std::to_string(index), step_label(step), type_label(step.dtype, step.shape),
               fmt::format("{}{}", fmt::join(sources, " "),
                           step.sources.size() > kMostSources ? " ..." : ""),
               step.plugin, step.node});
  }
  table.print();
  fmt::print("\n{}, with an arena of {} bytes\n", counted(std::ssize(shown.plan.steps), "step"),
             shown.plan.arena_bytes);
}

Json plan_as_json(const ShownPlan& shown) {
  std::vector<Json> steps;
  steps.reserve(shown.plan.steps.size());
  for (const StepInfo& step : shown.plan.steps) {
    steps.emplace_back(step_as_json(step))
        .set("sources", std::vector<Json>(step.sources.begin(), step.sources.end()));
  }
  return Json::object({{"inputs", std::vector<Json>(shown.inputs.begin(), shown.inputs.end())},
                       {"steps", steps},
                       {"arena_bytes", shown.plan.arena_bytes}});
}

void draw_plan(const PlanInfo& plan, Dot& dot) {
  std::vector<int> boxes;
  boxes.reserve(plan.steps.size());
  for (const StepInfo& step : plan.steps) {
    boxes.push_back(dot.add_box({step_label(step), step.node, type_label(step.dtype, step.shape)}));
    for (const size_t source : step.sources) {
      dot.connect(boxes[source], boxes.back());
    }
  }
}

class ShowCommand : public Command {
 public:
  Options options() override {
    Options options = model_.options();
    options.push_back(shape_option(shapes_));
    options.push_back({"--compiled", &compiled_,
                       "Show the plan that runs, for the given shapes or else for usual ones"});
    options.push_back({"--dot", &dot_, "Print a Graphviz digraph"});
    std::ranges::copy(engine_.options(), std::back_inserter(options));
    return options;
  }

  void run(const Settings& settings) override {
    if (dot_ && settings.json) {
      throw UsageError("choose one of --dot and --json");
    }

    const Runtime runtime = engine_.open_runtime(settings);
    const Model model = model_.read(runtime);
    const std::vector<ValueType> given = model.given_shapes(shapes_);
    std::vector<std::string> names;
    std::ranges::transform(given, std::back_inserter(names), &ValueType::name);
    const Graph graph = model.graph.requiring(names);

    if (compiled_) {
      const Function function = runtime.compile(graph, engine_.compile_options(runtime));
      show_plan(plan_to_show(function, given), settings);
    } else {
      show_graph({graph, graph.infer(given)}, settings);
    }
  }

 private:
  void show_graph(const GraphListing& listing, const Settings& settings) const {
    if (dot_) {
      Dot dot;
      listing.draw(dot);
      dot.print();
    } else if (settings.json) {
      listing.json().print();
    } else {
      listing.print();
    }
  }

  void show_plan(const ShownPlan& shown, const Settings& settings) const {
    if (dot_) {
      Dot dot;
      draw_plan(shown.plan, dot);
      dot.print();
    } else if (settings.json) {
      plan_as_json(shown).print();
    } else {
      print_plan(shown);
    }
  }

  ModelOptions model_;
  EngineOptions engine_;
  std::vector<std::string> shapes_;
  bool compiled_ = false;
  bool dot_ = false;
};

const CommandRegistration<ShowCommand> kShow(
    "show", {.summary = "Print a model's graph with its dtypes and shapes, or its compiled plan",
             .examples = {"opctl show encoder.onnx",
                          "opctl show encoder.onnx --compiled --shape input_ids=1x128",
                          "opctl show resnet.onnx --dot | dot -Tsvg -o resnet.svg"}});

}  // namespace
}  // namespace tenon::opctl
