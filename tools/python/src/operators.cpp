#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <memory>

#include "bindings.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;

/// Up to this many elements an input, elementwise work is over too soon to give up the GIL for.
constexpr int64_t kFewElements = 512;

/// A Python call, sorted into the schema's inputs and then its attributes.
class Arguments {
 public:
  Arguments(const Schema& schema, const nb::args& positional, const nb::kwargs& keywords)
      : schema_(schema), values_(schema.inputs.size() + schema.attributes.size()) {
    if (positional.size() > values_.size()) {
      reject("takes at most " + std::to_string(values_.size()) + " positional arguments");
    }
    std::copy(positional.begin(), positional.end(), values_.begin());
    for (const auto& [name, value] : keywords) {
      set(nb::cast<std::string>(name), value);
    }
  }

  [[nodiscard]] std::vector<Tensor> inputs() const {
    std::vector<Tensor> tensors;
    tensors.reserve(schema_.inputs.size());
    for (size_t place = 0; place < schema_.inputs.size(); ++place) {
      const Slot& slot = schema_.inputs[place];
      if (!slot.variadic) {
        tensors.push_back(is_given(place) ? input(values_[place], slot) : Tensor());
      } else if (is_given(place)) {
        if (!nb::isinstance<nb::iterable>(values_[place])) {
          reject("needs a sequence of tensors for '" + slot.name + "'");
        }
        add_items(nb::list(values_[place]), slot, tensors);
      }
    }
    return tensors;
  }

  [[nodiscard]] Attributes attributes() const {
    Attributes given;
    size_t place = schema_.inputs.size();
    for (const AttributeSchema& attribute : schema_.attributes) {
      if (is_given(place)) {
        given.push_back(attribute_from(values_[place], attribute));
      } else if (values_[place].is_valid() && attribute.name == "axis" && attribute.default_value) {
        // To NumPy, None means all axes, and not the default one.
        reject("needs an integer for 'axis', not None");
      }
      ++place;
    }
    return given;
  }

  CallOptions options;

 private:
  [[noreturn]] void reject(const std::string& what) const {
    throw nb::type_error((schema_.name + "() " + what).c_str());
  }

  [[nodiscard]] bool is_given(size_t place) const {
    return values_[place].is_valid() && !values_[place].is_none();
  }

  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> all;
    std::ranges::transform(schema_.inputs, std::back_inserter(all), &Slot::name);
    std::ranges::transform(schema_.attributes, std::back_inserter(all), &AttributeSchema::name);
    return all;
  }

  void set(const std::string& name, nb::handle value) {
    const std::vector<std::string> known = names();
    auto found = std::ranges::find(known, name);
    if (found == known.end() && name == "axis") {
      found = std::ranges::find(known, "axes");
    }

    if (found != known.end()) {
      if (std::exchange(values_[found - known.begin()], value).is_valid()) {
        reject("got multiple values for argument '" + *found + "'");
      }
    } else if (name == "device") {
      options.device = value.is_none() ? std::nullopt : std::optional(device_from(value));
    } else if (name != "outputs") {
      reject("got an unexpected keyword argument '" + name + "'" + did_you_mean(name, known));
    } else if (!nb::try_cast(value, options.output_count)) {
      reject("needs an integer for 'outputs'");
    }
  }

  [[nodiscard]] Tensor input(nb::handle value, const Slot& slot) const {
    if (!slot.contents && may_hold_plain_floats(value)) {
      for (size_t place = 0; place < schema_.inputs.size(); ++place) {
        const Slot& other = schema_.inputs[place];
        if (is_given(place) && other.dtypes == slot.dtypes && !other.contents &&
            slot.dtypes.contains(DType::float64) && needs_doubles(values_[place], schema_)) {
          return unrounded_from(value);
        }
      }
    }
    return input_from(value, slot, partner_for(slot));
  }

  /// The items are each other's partners if they make one result, unlike the values of a loop.
  void add_items(const nb::list& items, const Slot& slot, std::vector<Tensor>& tensors) const {
    bool has_plain_floats = false;
    for (const nb::handle item : items) {
      has_plain_floats = has_plain_floats || may_hold_plain_floats(item);
    }

    bool keeps_doubles = false;
    if (has_plain_floats && !schema_.outputs.back().variadic) {
      for (const nb::handle item : items) {
        keeps_doubles = keeps_doubles || needs_doubles(item, schema_);
      }
    }
    for (const nb::handle item : items) {
      tensors.push_back(keeps_doubles && may_hold_plain_floats(item)
                            ? unrounded_from(item)
                            : input_from(item, slot, nullptr));
    }
  }

  /// The tensor whose dtype a plain number in this slot takes: the first in a slot like it.
  [[nodiscard]] const Tensor* partner_for(const Slot& slot) const {
    for (size_t place = 0; place < schema_.inputs.size() && !slot.contents; ++place) {
      const Slot& other = schema_.inputs[place];
      if (is_given(place) && other.dtypes == slot.dtypes && !other.contents) {
        if (const Tensor* tensor = as_tensor(values_[place])) {
          return tensor;
        }
      }
    }
    return nullptr;
  }

  const Schema& schema_;
  std::vector<nb::handle> values_;
};

nb::object call(const Operator& op, const nb::args& positional, const nb::kwargs& keywords) {
  const Arguments arguments(op.schema(), positional, keywords);
  std::vector<Tensor> outputs =
      run_operator(op, arguments.inputs(), arguments.attributes(), arguments.options);
  if (outputs.size() == 1 && !op.schema().outputs.back().variadic) {
    return nb::cast(std::move(outputs[0]));
  }
  return nb::tuple(nb::cast(std::move(outputs)));
}

bool is_operand(nb::handle value) {
  return as_tensor(value) != nullptr || is_plain_number(value) || nb::isinstance<nb::list>(value) ||
         nb::isinstance<nb::tuple>(value) || nb::hasattr(value, "__array__");
}

/// Defines a method of Python's, such as `__add__`, as a call of the operator `name`.
void define_binary(nb::class_<Tensor>& tensor, const std::string& method, const char* name,
                   bool is_reflected) {
  const auto found = std::make_shared<std::optional<Operator>>();
  const auto apply = [=](const Tensor& self, nb::handle other) -> nb::object {
    if (!is_operand(other)) {
      return nb::not_implemented();
    }
    if (!*found) {
      *found = runtime().op(name);
    }

    const bool keeps_doubles =
        may_hold_plain_floats(other) && needs_doubles(self.dtype(), (*found)->schema());
    std::array inputs = {self, keeps_doubles ? unrounded_from(other) : tensor_from(other, &self)};
    if (is_reflected) {
      std::swap(inputs[0], inputs[1]);
    }
    return nb::cast(std::move(run_operator(**found, inputs)[0]));
  };
  tensor.def(method.c_str(), apply, nb::is_operator());
}

void bind_arithmetic(nb::class_<Tensor>& tensor) {
  using Names = std::initializer_list<std::pair<std::string, const char*>>;
  for (const auto& [method, op] : Names{{"add", "add"},
                                        {"sub", "subtract"},
                                        {"mul", "multiply"},
                                        {"truediv", "divide"},
                                        {"floordiv", "floor_divide"},
                                        {"mod", "remainder"},
                                        {"pow", "power"},
                                        {"lshift", "left_shift"},
                                        {"rshift", "right_shift"},
                                        {"matmul", "matmul"}}) {
    define_binary(tensor, "__" + method + "__", op, false);
    define_binary(tensor, "__r" + method + "__", op, true);
  }
  for (const auto& [method, op] : Names{{"eq", "equal"},
                                        {"ne", "not_equal"},
                                        {"lt", "less"},
                                        {"le", "less_equal"},
                                        {"gt", "greater"},
                                        {"ge", "greater_equal"}}) {
    define_binary(tensor, "__" + method + "__", op, false);
  }
}

void bind_schemas(nb::module_& module) {
  nb::class_<Slot>(module, "Slot", "An input or output of an operator.")
      .def_ro("name", &Slot::name)
      .def_prop_ro("dtypes", [](const Slot& self) { return to_string(self.dtypes); })
      .def_ro("optional", &Slot::optional)
      .def_ro("variadic", &Slot::variadic)
      .def_ro("contents", &Slot::contents)
      .def_ro("saved", &Slot::saved);

  nb::class_<AttributeSchema>(module, "AttributeSchema", "An attribute of an operator.")
      .def_ro("name", &AttributeSchema::name)
      .def_prop_ro("kind", [](const AttributeSchema& self) { return name_of(self.kind); })
      .def_ro("required", &AttributeSchema::required)
      .def_ro("choices", &AttributeSchema::choices)
      .def_prop_ro("default", [](const AttributeSchema& self) {
        return self.default_value ? attribute_to_python(*self.default_value) : nb::none();
      });

  nb::class_<Schema>(module, "Schema", "All that an operator declares.")
      .def_ro("name", &Schema::name)
      .def_ro("version", &Schema::version)
      .def_ro("plugin", &Schema::plugin)
      .def_ro("doc", &Schema::doc)
      .def_ro("example_arguments", &Schema::example_arguments)
      .def_ro("example_results", &Schema::example_results)
      .def_ro("inputs", &Schema::inputs)
      .def_ro("outputs", &Schema::outputs)
      .def_ro("attributes", &Schema::attributes)
      .def_ro("data_dependent", &Schema::data_dependent)
      .def_ro("side_effects", &Schema::side_effects)
      .def_ro("has_gradient", &Schema::has_gradient)
      .def_ro("has_decomposition", &Schema::has_decomposition);
}

}  // namespace

std::vector<Tensor> run_operator(const Operator& op, std::span<const Tensor> inputs,
                                 const Attributes& attributes, CallOptions options) {
  const auto is_small = [](const Tensor& input) {
    return !input || input.is_symbolic() || input.count() <= kFewElements;
  };
  const bool is_traced =
      std::ranges::any_of(inputs, [](const Tensor& input) { return input && input.is_symbolic(); });

  if (is_traced || (op.schema().elementwise && std::ranges::all_of(inputs, is_small))) {
    std::vector<Tensor> outputs = op(inputs, attributes, options);
    issue_warnings();
    return outputs;
  }
  return released([&](const Cancellation& cancellation) {
    options.cancellation = cancellation;
    return op(inputs, attributes, options);
  });
}

void bind_operators(nb::module_& module, nb::class_<Tensor>& tensor) {
  bind_schemas(module);
  bind_arithmetic(tensor);

  nb::class_<Operator>(module, "Operator", nb::dynamic_attr())
      .def_prop_ro("schema", &Operator::schema)
      .def("__call__", &call)
      .def("__repr__", [](const Operator& self) { return "<operator " + self.name() + ">"; });
  module.def("operators", [] {
    std::vector<Operator> all = runtime().operators();
    std::erase_if(all, [](const Operator& op) { return op.schema().internal; });
    return all;
  });
  module.def("require_operator",
             [](std::string_view name, int version) { return runtime().op(name, version); });
  module.def("did_you_mean", &did_you_mean);
}

}  // namespace tenon::python
