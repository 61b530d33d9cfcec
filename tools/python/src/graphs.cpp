#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

NamedTensors named_tensors_from(const nb::dict& values) {
  NamedTensors tensors;
  for (const auto& [name, value] : values) {
    tensors.add(nb::cast<std::string>(name), tensor_from(value));
  }
  return tensors;
}

nb::dict dict_of(const NamedTensors& tensors) {
  nb::dict values;
  for (const auto& [name, tensor] : tensors) {
    values[nb::cast(name)] = nb::cast(tensor, nb::rv_policy::copy);
  }
  return values;
}

/// Each name to its (dtype, shape).
nb::dict dict_of(const std::vector<ValueType>& types) {
  nb::dict values;
  for (const ValueType& type : types) {
    values[nb::cast(type.name)] = nb::make_tuple(type.dtype, shape_to_python(type.shape));
  }
  return values;
}

Inference infer(const Graph& graph, const nb::kwargs& shapes) {
  std::vector<ValueType> given;
  for (const auto& [name, shape] : shapes) {
    given.push_back({.name = nb::cast<std::string>(name), .shape = shape_from(shape)});
  }
  return released([&](const Cancellation& /*cancellation*/) { return graph.infer(given); });
}

nb::dict call_function(const Function& function, const nb::args& positional,
                       const nb::kwargs& keywords) {
  const std::vector<ValueType>& declared = function.graph().inputs();
  if (positional.size() > declared.size()) {
    throw nb::type_error(
        ("the graph takes " + std::to_string(declared.size()) + " inputs").c_str());
  }

  NamedTensors inputs = named_tensors_from(keywords);
  for (size_t place = 0; place < positional.size(); ++place) {
    inputs.add(declared[place].name, tensor_from(positional[place]));
  }
  return dict_of(released([&](const Cancellation& cancellation) {
    return function(inputs, {.cancellation = cancellation});
  }));
}

Function compile(const Graph& graph, const std::string& mode_name, nb::handle device) {
  for (const Mode mode : {Mode::eager, Mode::graph, Mode::compiled}) {
    if (name_of(mode) == mode_name) {
      return runtime().compile(graph, {.mode = mode, .device = device_from(device)});
    }
  }
  throw Error(ErrorCode::invalid_input,
              "the mode must be 'eager', 'graph' or 'compiled', not '" + mode_name + "'");
}

void bind_files(nb::module_& module) {
  module.def(
      "read_graph",
      [](const nb::bytes& model, const std::string& name) {
        const auto bytes = std::as_bytes(std::span(model.c_str(), model.size()));
        return released([&](const Cancellation&) { return runtime().read_graph(bytes, name); });
      },
      "model"_a, nb::kw_only(), "name"_a = "the model",
      "Reads a model from memory. The name's extension tells a format that has no signature.");
  module.def(
      "read_graph",
      [](const Path& model, const std::optional<Path>& parameters) {
        const ReadOptions options{.parameters = parameters.value_or("")};
        return released([&](const Cancellation&) { return runtime().read_graph(model, options); });
      },
      "model"_a, nb::kw_only(), "parameters"_a = nb::none(), "Reads a model from a file.");
  module.def(
      "write_graph",
      [](const Path& path, const Graph& graph) {
        run_released([&](const Cancellation&) { runtime().write_graph(path, graph); });
      },
      "path"_a, "graph"_a, "Writes a model in the format of the file's extension.");

  module.def(
      "read_tensors",
      [](const Path& path) {
        return dict_of(released([&](const Cancellation&) { return runtime().read_tensors(path); }));
      },
      "path"_a, "Reads a file of named tensors.");
  module.def(
      "write_tensors",
      [](const Path& path, const nb::dict& values) {
        const NamedTensors tensors = named_tensors_from(values);
        run_released([&](const Cancellation&) { runtime().write_tensors(path, tensors); });
      },
      "path"_a, "tensors"_a, "Writes named tensors in the format of the file's extension.");
}

}  // namespace

void bind_graphs(nb::module_& module) {
  nb::class_<Inference>(module, "Inference", "What inference found: (dtype, shape) by name.")
      .def_prop_ro("inputs", [](const Inference& self) { return dict_of(self.inputs); })
      .def_prop_ro("outputs", [](const Inference& self) { return dict_of(self.outputs); })
      .def_prop_ro("values", [](const Inference& self) { return dict_of(self.values); })
      .def_ro("undetermined", &Inference::undetermined);

  nb::class_<Graph>(module, "Graph", "An immutable graph of calls.")
      .def_prop_ro("inputs", [](const Graph& self) { return dict_of(self.inputs()); })
      .def_prop_ro("outputs", [](const Graph& self) { return dict_of(self.outputs()); })
      .def("select", &Graph::select, "names"_a, "The part that computes the named values.")
      .def("infer", &infer,
           "Infers every dtype and shape, given the shapes of any inputs by name.");

  nb::class_<GraphBuilder>(module, "GraphBuilder", "Builds a graph from calls on its inputs.")
      .def("__init__", [](GraphBuilder* self) { new (self) GraphBuilder(runtime()); })
      .def(
          "input",
          [](GraphBuilder& self, const std::string& name, nb::handle dtype, nb::handle shape) {
            return self.input(name, dtype_from(dtype), shape_from(shape));
          },
          "name"_a, "dtype"_a, "shape"_a.none() = nb::none())
      .def("output", &GraphBuilder::output, "name"_a, "value"_a)
      .def("finish", &GraphBuilder::finish);

  nb::class_<Function>(module, "Function", "A graph that is ready to run, on many threads at once.")
      .def(
          "__init__",
          [](Function* self, const Graph& graph, const std::string& mode, nb::handle device) {
            new (self) Function(compile(graph, mode, device));
          },
          "graph"_a, "mode"_a, "device"_a.none())
      .def_prop_ro("graph", &Function::graph)
      .def("__call__", &call_function, "Takes inputs in order or by name; gives outputs by name.")
      .def("trim", &Function::trim, "Drops the cached plans.");

  bind_files(module);
}

}  // namespace tenon::python
