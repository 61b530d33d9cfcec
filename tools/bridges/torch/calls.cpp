// What tenon.bridges.torch asks of an operator: its results, their types, and its gradients.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <tenon/core/observer.hpp>
#include <tenon/train/autograd.hpp>

#include "bindings.hpp"
#include "exchange.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

/// Records a call that has run already, and returns the gradients of its wanted inputs.
std::vector<Tensor> gradients_of(const Operator& op, const Operator::Record& call,
                                 const std::vector<Tensor>& heads, const std::vector<bool>& wanted,
                                 const Cancellation& cancellation) {
  std::vector<Tensor> variables;
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index]) {
      attach_grad(variables.emplace_back(call.inputs.at(index)));
    }
  }
  {
    const Recording recording;
    observe_calls(nullptr)->observe_call(op, call);
  }

  std::vector<Tensor> results;
  GradientOptions options{.cancellation = cancellation};
  for (size_t index = 0; index < heads.size(); ++index) {
    if (heads[index]) {
      results.push_back(call.outputs.at(index));
      options.heads.push_back(heads[index]);
    }
  }
  return gradients(results, variables, options);
}

/// The calls of one operator. Inputs are in the schema's order, with None for an absent one.
class TorchCalls {
 public:
  TorchCalls(Operator op, const nb::capsule& table, std::optional<int> output_count)
      : op_(std::move(op)), exchange_(table), output_count_(output_count) {}

  [[nodiscard]] nb::list run(nb::handle tensors, const nb::dict& attributes) const {
    std::vector<Tensor> inputs = exchange_.borrow(tensors);
    CallOptions options{.output_count = output_count_};
    for (const Tensor& input : inputs) {
      if (input && !options.device && !input.device().has_host_memory()) {
        options.device = input.device();
      }
    }

    std::vector<Tensor> outputs = run_operator(op_, inputs, attributes_from(attributes), options);
    return exchange_.give(std::move(outputs), std::move(inputs));
  }

  /// Takes a dtype and a shape for each input. It returns them with what the hooks have learnt of
  /// them, and then those of the outputs. The names of new sizes start with `name`.
  [[nodiscard]] nb::tuple infer(nb::handle types, const nb::dict& attributes,
                                const std::string& name) const {
    GraphBuilder builder(runtime());
    std::vector<Tensor> inputs;
    for (const nb::handle type : types) {
      const Slot& slot = op_.schema().inputs.at(std::min(inputs.size(), last_slot()));
      const std::string label = slot.name + (slot.variadic ? std::to_string(inputs.size()) : "");
      inputs.push_back(type.is_none()
                           ? Tensor()
                           : builder.input(label, dtype_from(type[0]), shape_from(type[1])));
    }

    const std::vector<Tensor> outputs = builder.add(op_, inputs, attributes_from(attributes),
                                                    {.output_count = output_count_}, name);
    return nb::make_tuple(types_of(inputs), types_of(outputs));
  }

  /// An input or output that the gradient does not read needs only its type. `heads` has None for
  /// an output that no gradient reaches.
  [[nodiscard]] nb::list differentiate(nb::handle inputs, const nb::dict& attributes,
                                       nb::handle outputs, nb::handle heads,
                                       const std::vector<bool>& wanted) const {
    const Operator::Record call{.inputs = exchange_.borrow(inputs),
                                .attributes = attributes_from(attributes),
                                .outputs = exchange_.borrow(outputs)};
    std::vector<Tensor> borrowed = exchange_.borrow(heads);
    std::vector<Tensor> found = released([&](const Cancellation& cancellation) {
      return gradients_of(op_, call, borrowed, wanted, cancellation);
    });

    borrowed.insert(borrowed.end(), call.inputs.begin(), call.inputs.end());
    borrowed.insert(borrowed.end(), call.outputs.begin(), call.outputs.end());
    return exchange_.give(std::move(found), std::move(borrowed));
  }

 private:
  [[nodiscard]] size_t last_slot() const { return op_.schema().inputs.size() - 1; }

  [[nodiscard]] Attributes attributes_from(const nb::dict& values) const {
    Attributes attributes;
    for (const AttributeSchema& attribute : op_.schema().attributes) {
      if (PyObject* value = PyDict_GetItemString(values.ptr(), attribute.name.c_str())) {
        attributes.push_back(attribute_from(value, attribute));
      }
    }
    return attributes;
  }

  static nb::list types_of(const std::vector<Tensor>& values) {
    nb::list types;
    for (const Tensor& value : values) {
      types.append(
          value ? nb::object(nb::make_tuple(value.dtype(), shape_to_python(value.partial_shape())))
                : nb::none());
    }
    return types;
  }

  Operator op_;
  Exchange exchange_;
  std::optional<int> output_count_;
};

}  // namespace

void bind_torch_calls(nb::module_& module) {
  using namespace nb::literals;
  nb::class_<TorchCalls>(module, "TorchCalls")
      .def(nb::init<Operator, const nb::capsule&, std::optional<int>>(), "operator"_a, "table"_a,
           "output_count"_a.none())
      .def("run", &TorchCalls::run)
      .def("infer", &TorchCalls::infer)
      .def("differentiate", &TorchCalls::differentiate);
}

}  // namespace tenon::python
