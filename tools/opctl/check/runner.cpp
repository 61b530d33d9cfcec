#include "opctl/check/runner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "opctl/check/attributes.hpp"
#include "opctl/check/filling.hpp"
#include "opctl/check/guarded_tensor.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

/// Those that the host may hold in their packed form alone.
Arrays large_constants_of(const Graph& graph) {
  constexpr int64_t kLeastBytes = 32768;

  Arrays constants;
  for (size_t value = 0; value < graph.value_count(); ++value) {
    const Tensor constant = graph.constant(static_cast<int32_t>(value));
    if (constant && constant.count() * element_bytes(constant.dtype()) >= kLeastBytes) {
      constants.push_back(Array::of(constant));
    }
  }
  return constants;
}

/// One computation of a case, with the buffers that it is given.
class GuardedRun {
 public:
  GuardedRun(const Subject& subject, const Case& call, const Way& way)
      : subject_(subject),
        call_(call),
        way_(way),
        runtime_(way.is_without_guests ? *subject.without_guests : subject.runtime),
        op_(way.is_without_guests ? runtime_.op(subject.schema.name, subject.schema.version)
                                  : subject.op),
        device_(way.is_without_guests ? Device(runtime_) : way.device.value_or(subject.home)) {}

  Outcome outcome() {
    subject_.allocator->set_poison(way_.poison);
    Loops loops(way_.sharing, way_.seed);
    const Watcher::Steering steering(
        *subject_.watcher, way_.sharing == Sharing::none ? nullptr : &loops,
        way_.is_fenced ? subject_.fences.get() : nullptr, way_.hides_packed);

    Outcome outcome = outcome_of([this] {
      const std::vector<Tensor> inputs = place_inputs();
      auto outputs = way_.compile ? run_graph(inputs) : call_at_once(inputs);
      device_.synchronize();
      return outputs;
    });
    outcome.has_split = loops.have_split();

    inspect_memory();
    return outcome;
  }

 private:
  struct Buffer {
    std::string name;
    bool is_input;
    GuardedTensor memory;
  };

  std::vector<Tensor> place_inputs() {
    std::vector<Tensor> tensors(call_.inputs.size());
    for (size_t index = 0; index < tensors.size(); ++index) {
      if (const Operand& operand = call_.inputs[index]) {
        const Device device = slot_of(subject_.schema, index).contents ? runtime_ : device_;
        const Layout layout = way_.has_dense_inputs ? Layout::dense : operand.layout;
        buffers_.push_back({"input '" + input_name(subject_.schema, index) + "'", true,
                            GuardedTensor(device, Array::of(operand), layout, way_.input_poison)});
        tensors[index] = buffers_.back().memory.tensor();
      }
    }
    return tensors;
  }

  [[nodiscard]] std::optional<std::vector<Tensor>> call_at_once(
      const std::vector<Tensor>& inputs) const {
    const Attributes attributes = attributes_of(runtime_, subject_.schema, call_);
    const CallOptions options{.device = device_, .output_count = call_.output_count};
    if (way_.is_decomposed) {
      return op_.decompose(inputs, attributes, options);
    }
    return op_(inputs, attributes, options);
  }

  /// The second run meets what the first left in the plan. It writes to guarded outputs, which the
  /// allocator cannot provide on a device.
  std::optional<std::vector<Tensor>> run_graph(const std::vector<Tensor>& inputs) {
    const Graph graph = graph_of(runtime_, op_, call_, way_.form);
    CompileOptions options = *way_.compile;
    options.device = device_;
    const Arrays weights = large_constants_of(graph);
    const Function function = runtime_.compile(graph, options);
    const std::vector<Tensor> arguments = arguments_for(graph, subject_.schema, inputs);

    RunOptions second;
    for (const Tensor& output : rehearse(function, inputs, arguments)) {
      const std::string name = std::to_string(second.outputs.size());
      const Array blank{.dtype = output.dtype(), .shape = output.shape()};
      buffers_.push_back(
          {"output " + name, false, GuardedTensor(device_, blank, Layout::dense, way_.poison)});
      second.outputs.add(name, buffers_.back().memory.tensor());
    }
    std::vector<Tensor> outputs = function.run(arguments, second);
    outputs.resize(outputs.size() - (way_.form.twin ? 1 : 0));

    if (!std::ranges::equal(large_constants_of(graph), weights, {}, &Array::bytes, &Array::bytes)) {
      throw Violation("weights", way_.name + ", a weight is not unpacked as it was packed");
    }
    return outputs;
  }

  /// The first run of a function. If it can be, it is on other elements in the same memory.
  [[nodiscard]] std::vector<Tensor> rehearse(const Function& function,
                                             const std::vector<Tensor>& inputs,
                                             const std::vector<Tensor>& arguments) const {
    if (subject_.schema.data_dependent) {
      return function.run(arguments);
    }
    const auto load = [&](const Case& call) {
      for (const size_t index : data_inputs(subject_.schema, call)) {
        if (call.inputs[index].layout == Layout::dense) {
          inputs[index].assign(Array::of(call.inputs[index]).tensor(runtime_));
        }
      }
    };

    std::vector<Tensor> outputs;
    load(decoy_of(subject_.schema, call_));
    try {
      outputs = function.run(arguments);
    } catch (const Error&) {
      outputs.clear();
    }
    load(call_);
    return outputs.empty() ? function.run(arguments) : outputs;
  }

  void inspect_memory() const {
    using Change = GuardedTensor::Change;

    if (const std::optional<std::string> breach = subject_.fences->take_breach()) {
      throw Violation("reads",
                      "the hooks accept a call in which it reads past the end of " + *breach);
    }
    if (const std::optional<int> input = std::exchange(subject_.watcher->seen.misread_input, {})) {
      throw Violation("weights",
                      fmt::format("{}, it reads input '{}' as it runs, though it has packed it",
                                  way_.name, input_name(subject_.schema, *input)));
    }
    if (const std::optional<std::string> damage = subject_.allocator->take_damage()) {
      throw Violation("bounds", fmt::format("{}, {}", way_.name, *damage));
    }
    for (const Buffer& buffer : buffers_) {
      const Change change = buffer.memory.change();
      if (change == Change::guards) {
        throw Violation("bounds", fmt::format("{}, it writes outside {}", way_.name, buffer.name));
      }
      if (change == Change::elements && buffer.is_input) {
        throw Violation("inputs", fmt::format("{}, it changes {}", way_.name, buffer.name));
      }
    }
  }

  const Subject& subject_;
  const Case& call_;
  const Way& way_;
  const Runtime& runtime_;
  Operator op_;
  Device device_;
  std::vector<Buffer> buffers_;
};

}  // namespace

Outcome outcome_of(const std::function<std::optional<std::vector<Tensor>>()>& compute) {
  try {
    Outcome outcome;
    if (const std::optional<std::vector<Tensor>> outputs = compute()) {
      outcome.outputs.emplace();
      for (const Tensor& output : *outputs) {
        outcome.outputs->push_back(output ? Array::of(output) : Array());
      }
    }
    return outcome;
  } catch (const Error& error) {
    return {.error = error};
  }
}

std::vector<Tensor> arguments_for(const Graph& graph, const Schema& schema,
                                  const std::vector<Tensor>& inputs) {
  std::vector<Tensor> arguments;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (arguments.size() < graph.inputs().size() &&
        graph.inputs()[arguments.size()].name == input_name(schema, index)) {
      arguments.push_back(inputs[index]);
    }
  }
  return arguments;
}

Outcome run_case(const Subject& subject, const Case& call, const Way& way) {
  return GuardedRun(subject, call, way).outcome();
}

}  // namespace tenon::opctl::check
