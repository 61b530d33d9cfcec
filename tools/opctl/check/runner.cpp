#include "opctl/check/runner.hpp"

#include <fmt/format.h>

#include <utility>
#include <vector>

#include "opctl/check/attributes.hpp"
#include "opctl/check/guarded_tensor.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

/// One computation of a case, with the buffers that it is given.
class GuardedRun {
 public:
  GuardedRun(const Subject& subject, const Case& call, const Way& way)
      : subject_(subject),
        call_(call),
        way_(way),
        runtime_(way.is_threaded ? subject.threaded_runtime : subject.runtime),
        op_(way.is_threaded ? subject.threaded_op : subject.op),
        device_(way.is_threaded ? Device(runtime_) : way.device.value_or(subject.home)) {}

  Outcome outcome() {
    subject_.allocator->set_poison(way_.poison);

    Outcome outcome;
    try {
      const std::vector<Tensor> inputs = place_inputs();
      const auto outputs = way_.compile ? run_graph(inputs) : call_at_once(inputs);
      device_.synchronize();
      if (outputs) {
        outcome.outputs.emplace();
        for (const Tensor& output : *outputs) {
          outcome.outputs->push_back(Array::of(output));
        }
      }
    } catch (const Error& error) {
      outcome = {.error = error};
    }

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
                            GuardedTensor(device, Array::of(operand), layout, way_.poison)});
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
    const Function function = runtime_.compile(graph, options);

    std::vector<Tensor> arguments;
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (arguments.size() < graph.inputs().size() &&
          graph.inputs()[arguments.size()].name == input_name(subject_.schema, index)) {
        arguments.push_back(inputs[index]);
      }
    }

    RunOptions second;
    for (const Tensor& output : function.run(arguments)) {
      const std::string name = std::to_string(second.outputs.size());
      const Array blank{.dtype = output.dtype(), .shape = output.shape()};
      buffers_.push_back(
          {"output " + name, false, GuardedTensor(device_, blank, Layout::dense, way_.poison)});
      second.outputs.add(name, buffers_.back().memory.tensor());
    }
    return function.run(arguments, second);
  }

  void inspect_memory() const {
    using Change = GuardedTensor::Change;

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
  const Operator& op_;
  Device device_;
  std::vector<Buffer> buffers_;
};

}  // namespace

Outcome run_case(const Subject& subject, const Case& call, const Way& way) {
  return GuardedRun(subject, call, way).outcome();
}

}  // namespace tenon::opctl::check
