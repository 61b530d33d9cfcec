#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <tenon/train/parameters.hpp>

#include "bindings.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;

/// A Python object that the library may copy and drop without the GIL.
std::shared_ptr<nb::object> shared(nb::handle object) {
  return {new nb::object(nb::borrow(object)), [](nb::object* owned) {
            const WithGil gil;
            delete owned;
          }};
}

/// None, a number, an array, or a function of a shape, key and counter, as the random operators
/// are.
Initializer initializer_from(nb::handle value) {
  if (value.is_none()) {
    return nullptr;
  }
  if (is_plain_number(value)) {
    return initializers::constant(nb::cast<double>(value));
  }
  if (!nb::isinstance<nb::callable>(value)) {
    return [elements = tensor_from(value).clone()](const Blank&) { return elements.clone(); };
  }
  return [function = shared(value)](const Blank& blank) {
    const WithGil gil;
    return tensor_from(call_python(
        *function, nb::make_tuple(shape_to_python(blank.shape), blank.key, blank.counter)));
  };
}

/// A Python function of tensors. `gave_tuple` is told whether it returned a tuple, or one tensor.
Model model_from(nb::handle function, std::shared_ptr<bool> gave_tuple) {
  return [function = shared(function),
          gave_tuple = std::move(gave_tuple)](const std::vector<Tensor>& inputs) {
    const WithGil gil;
    const nb::object result =
        call_python(*function, nb::tuple(nb::cast(inputs, nb::rv_policy::copy)));
    if (nb::isinstance<nb::dict>(result)) {
      throw nb::type_error("a model must return a tensor, a tuple of them or None, not a dict");
    }
    *gave_tuple = nb::isinstance<nb::tuple>(result) || nb::isinstance<nb::list>(result);
    return result.is_none() ? std::vector<Tensor>()
           : *gave_tuple    ? tensors_from(result)
                            : std::vector{tensor_from(result)};
  };
}

nb::object compile_model(const Parameters& self, const nb::callable& function, nb::handle device) {
  const auto gave_tuple = std::make_shared<bool>();
  CompileOptions options;
  if (!device.is_none()) {
    options.device = device_from(device);
  }

  const CompiledModel model = self.compile(model_from(function, gave_tuple), options);
  return nb::cpp_function([model, gave_tuple](const nb::args& arguments) -> nb::object {
    const std::vector<Tensor> inputs = tensors_from(arguments);
    std::vector<Tensor> outputs =
        released([&](const Cancellation& cancellation) { return model(inputs, cancellation); });
    if (*gave_tuple || outputs.size() > 1) {
      return nb::tuple(nb::cast(std::move(outputs)));
    }
    return outputs.empty() ? nb::none() : nb::cast(std::move(outputs[0]));
  });
}

Parameter get_parameter(const Parameters& self, std::string_view name, nb::handle shape,
                        nb::handle dtype, nb::handle initializer,
                        const std::optional<std::string>& request) {
  return self.get(name, shape_from(shape),
                  {.dtype = dtype.is_none() ? std::nullopt : std::optional(dtype_from(dtype)),
                   .initializer = initializer_from(initializer),
                   .request = request ? std::optional(request_from(*request)) : std::nullopt});
}

Parameter parameter_named(const Parameters& self, const std::string& name) {
  if (!self.contains(name)) {
    throw nb::key_error(name.c_str());
  }
  return self.at(name);
}

}  // namespace

void bind_parameters(nb::module_& module) {
  nb::class_<Parameter>(module, "Parameter", "One parameter of a collection.")
      .def_prop_ro("name", &Parameter::name)
      .def_prop_ro("shape", [](const Parameter& self) { return shape_to_python(self.shape()); })
      .def_prop_ro("dtype", &Parameter::dtype)
      .def("__repr__",
           [](const Parameter& self) {
             return nb::str("<Parameter {}: {} {}>")
                 .format(self.name(), name_of(self.dtype()), to_string(self.shape()));
           })
      .def_prop_ro("grad", &Parameter::grad)
      .def_prop_rw(
          "value", &Parameter::value,
          [](const Parameter& self, nb::handle value) { self.set(tensor_from(value)); },
          "It is initialised on first use.");

  nb::class_<Parameters>(module, "Parameters", "Named parameters, for one thread.")
      .def(
          "__init__",
          [](Parameters* self, nb::handle device, int64_t seed) {
            new (self) Parameters(device_from(device), seed);
          },
          "device"_a.none() = nb::none(), "seed"_a = 0)
      .def("scope", &Parameters::scope, "name"_a, "Those whose names start with `name` and a dot.")
      .def("get", &get_parameter, "name"_a, "shape"_a.none(), nb::kw_only(),
           "dtype"_a.none() = nb::none(), "initializer"_a.none() = nb::none(),
           "request"_a = nb::none(), "Creates a parameter, or finds one that agrees.")
      .def("__getitem__", &parameter_named)
      .def("__len__", [](const Parameters& self) { return self.all().size(); })
      .def("__contains__", &Parameters::contains)
      .def("__iter__", [](const Parameters& self) { return nb::iter(nb::cast(self.all())); })
      .def("__repr__", [](const Parameters& self) { return to_string(self); })
      .def("zero_grad", &Parameters::zero_grad)
      .def("save", &Parameters::save, "path"_a)
      .def("load", &Parameters::load, "path"_a, "Sets all the values from a file, or none.")
      .def(
          "infer",
          [](const Parameters& self, const nb::callable& model, const nb::args& inputs) {
            self.infer(model_from(model, std::make_shared<bool>()), tensors_from(inputs));
          },
          "Traces a model on these inputs, and fills in the sizes that follow.")
      .def("compile", &compile_model, "model"_a, nb::kw_only(), "device"_a.none() = nb::none(),
           "Compiles a function of tensors that may read and set these parameters.");
}

}  // namespace tenon::python
