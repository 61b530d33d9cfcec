#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <tenon/train/closure.hpp>

#include "bindings.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;
using Path = std::filesystem::path;

Inference infer(const Graph& graph, const nb::kwargs& shapes) {
  std::vector<ValueType> given;
  for (const auto& [name, shape] : shapes) {
    given.push_back({.name = nb::cast<std::string>(name), .shape = shape_from(shape)});
  }
  return released([&](const Cancellation& /*cancellation*/) { return graph.infer(given); });
}

std::span<const std::byte> bytes_of(const nb::bytes& bytes) {
  return std::as_bytes(std::span(bytes.c_str(), bytes.size()));
}

void bind_files(nb::module_& module) {
  module.def(
      "read_graph",
      [](const nb::bytes& model, const std::string& name,
         const std::optional<nb::bytes>& parameters) {
        const auto bytes = bytes_of(model);
        const auto weights = parameters ? bytes_of(*parameters) : std::span<const std::byte>();
        return released(
            [&](const Cancellation&) { return runtime().read_graph(bytes, name, weights); });
      },
      "model"_a, nb::kw_only(), "name"_a = "the model", "parameters"_a = nb::none(),
      "Reads a model from memory. The name's extension tells a format that has no signature.");
  module.def(
      "read_graph",
      [](const Path& model, const std::optional<Path>& parameters, bool map_weights) {
        return released([&](const Cancellation& cancellation) {
          return runtime().read_graph(model, {.parameters = parameters.value_or(""),
                                              .map_weights = map_weights,
                                              .cancellation = cancellation});
        });
      },
      "model"_a, nb::kw_only(), "parameters"_a = nb::none(), "map_weights"_a = false,
      "Reads a model from a file. A file whose weights are mapped must not change while in use.");
  module.def(
      "write_graph",
      [](const Path& path, const Graph& graph) {
        run_released([&](const Cancellation&) { runtime().write_graph(path, graph); });
      },
      "path"_a, "graph"_a, "Writes a model in the format of the file's extension.");

  module.def(
      "read_tensors",
      [](const Path& path) {
        const NamedTensors tensors =
            released([&](const Cancellation&) { return runtime().read_tensors(path); });
        for (const NamedTensors::LeftOut& member : tensors.left_out()) {
          if (PyErr_WarnFormat(PyExc_RuntimeWarning, 1, "a member is left out: %s",
                               member.error.what()) != 0) {
            throw nb::python_error();
          }
        }
        return dict_of(tensors);
      },
      "path"_a, "Reads a file of named tensors. A warning names each member that is none.");
  module.def("write_file", &write_file, "path"_a, "text"_a, "Replaces a file all at once.");
  module.def(
      "write_tensors",
      [](const Path& path, const nb::dict& values) {
        const NamedTensors tensors = named_tensors_from(values);
        run_released([&](const Cancellation&) { runtime().write_tensors(path, tensors); });
      },
      "path"_a, "tensors"_a, "Writes named tensors in the format of the file's extension.");
}

}  // namespace

nb::object closure_of(nb::handle traced) { return nb::getattr(traced, "_closure", nb::none()); }

void require_unchanged(nb::handle traced) {
  if (const nb::object closure = closure_of(traced); !closure.is_none()) {
    nb::cast<const Closure&>(closure).require_unchanged();
  }
}

nb::object derived_graph(Graph graph, nb::handle source) {
  nb::object derived = nb::cast(std::move(graph));
  derived.attr("_closure") = closure_of(source);
  return derived;
}

void bind_graphs(nb::module_& module) {
  nb::class_<Inference>(module, "Inference", "What inference found: (dtype, shape) by name.")
      .def_prop_ro("inputs", [](const Inference& self) { return dict_of(self.inputs); })
      .def_prop_ro("outputs", [](const Inference& self) { return dict_of(self.outputs); })
      .def_prop_ro("values", [](const Inference& self) { return dict_of(self.values); })
      .def_ro("undetermined", &Inference::undetermined)
      .def_ro("warnings", &Inference::warnings)
      .def("__repr__",
           [](const Inference& self) { return described("Inference", self.inputs, self.outputs); });

  nb::class_<Graph>(module, "Graph", nb::dynamic_attr(), "An immutable graph of calls.")
      .def_prop_ro("inputs", [](const Graph& self) { return dict_of(self.inputs()); })
      .def_prop_ro(
          "optional_inputs", [](const Graph& self) { return dict_of(self.optional_inputs()); },
          "The constants that a call may replace, by name.")
      .def_prop_ro("outputs", [](const Graph& self) { return dict_of(self.outputs()); })
      .def_prop_ro("warnings", &Graph::warnings, "What its file's reader warned of.")
      .def("__repr__",
           [](const Graph& self) { return described("Graph", self.inputs(), self.outputs()); })
      .def(
          "select",
          [](nb::pointer_and_handle<Graph> self, nb::handle names) {
            return derived_graph(self.p->select(names_from(names)), self.h);
          },
          "names"_a, "The part that computes the named values.")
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

  nb::class_<Closure>(module, "Closure", "What traced code read from outside its arguments.")
      .def("__init__",
           [](Closure* self, GraphBuilder& builder, const nb::callable& code) {
             new (self) Closure(builder, [&] { call_python(code, nb::tuple()); });
           })
      .def("is_current", &Closure::is_current);
  module.def("is_tracing", &is_tracing);

  bind_files(module);
}

}  // namespace tenon::python
