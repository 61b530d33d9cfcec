// Compiled functions, and their sessions.

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <chrono>
#include <tenon/core/deadline.hpp>

#include "bindings.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;

/// The ports of a graph that are not a side of the state.
std::vector<ValueType> without_state(std::vector<ValueType> ports, const Function& function,
                                     std::string StatePair::* side) {
  std::erase_if(ports, [&](const ValueType& port) {
    return std::ranges::count(function.options().state, port.name, side) > 0;
  });
  return ports;
}

bool is_mapping(nb::handle value) {
  return as_tensor(value) == nullptr && nb::hasattr(value, "keys");
}

/// `name` is that of the argument.
nb::dict as_dict(nb::handle mapping, const std::string& name) {
  if (!is_mapping(mapping)) {
    throw nb::type_error(("'" + name + "' must map names to arrays").c_str());
  }
  nb::dict named;
  named.update(mapping);
  return named;
}

/// Values come in order, by keyword, or as one mapping, whose names need not be identifiers. Only
/// the first way asks for `declared()`.
template <typename Declared>
nb::dict values_by_name(const nb::args& positional, const nb::kwargs& keywords,
                        const Declared& declared) {
  nb::dict named;
  if (positional.size() == 1 && is_mapping(positional[0])) {
    named.update(positional[0]);
  } else if (!positional.empty()) {
    const std::vector<ValueType> ports = declared();
    if (positional.size() > ports.size()) {
      const nb::str complaint = nb::str("{} inputs were given, but the graph takes {}")
                                    .format(positional.size(), nb::list(dict_of(ports)));
      throw nb::type_error(complaint.c_str());
    }
    for (size_t place = 0; place < positional.size(); ++place) {
      named[nb::cast(ports[place].name)] = positional[place];
    }
  }

  for (const auto& [name, value] : keywords) {
    if (named.contains(name)) {
      throw Error(ErrorCode::invalid_input,
                  "the name '" + printable(nb::cast<std::string>(name)) + "' is given twice");
    }
    named[name] = value;
  }
  return named;
}

/// Takes an option out of a call's keywords, unless an input has its name. None if there is none.
nb::object take_option(nb::kwargs& keywords, const char* name, const Graph& graph) {
  const auto has_name = [name](const ValueType& input) { return input.name == name; };
  if (keywords.empty() || std::ranges::any_of(graph.inputs(), has_name) ||
      std::ranges::any_of(graph.optional_inputs(), has_name)) {
    return nb::none();
  }
  return keywords.attr("pop")(name, nb::none());
}

/// A copy would take the results in the array's place, so each must be shared.
NamedTensors buffers_from(nb::handle outputs) {
  NamedTensors buffers;
  if (outputs.is_none()) {
    return buffers;
  }

  const nb::object share = nb::module_::import_("tenon._compile").attr("_as_buffer");
  for (const auto& [name, array] : as_dict(outputs, "outputs")) {
    buffers.add(nb::cast<std::string>(name),
                nb::cast<Tensor>(call_python(share, nb::make_tuple(array))));
  }
  return buffers;
}

std::optional<std::chrono::steady_clock::time_point> deadline_from(nb::handle timeout) {
  if (timeout.is_none()) {
    return std::nullopt;
  }
  double seconds = 0;
  if (!nb::try_cast(timeout, seconds)) {
    throw nb::type_error("'timeout' must be a number of seconds");
  }
  return deadline_after(seconds);
}

/// Calls a function or a session with Python's arguments.
template <typename Callee, typename Declared>
nb::dict call_with(Callee& callee, const Graph& graph, const Declared& declared,
                   const nb::args& positional, nb::kwargs& keywords) {
  RunOptions options{.outputs = buffers_from(take_option(keywords, "outputs", graph))};
  const auto deadline = deadline_from(take_option(keywords, "timeout", graph));
  const NamedTensors inputs = named_tensors_from(values_by_name(positional, keywords, declared));
  return dict_of(released([&](const Cancellation& cancellation) {
    options.cancellation = {.deadline = deadline, .stop = cancellation.stop};
    return callee(inputs, options);
  }));
}

/// Each value is a shape, or an array of the type in question.
std::vector<ValueType> types_from(const nb::dict& values) {
  std::vector<ValueType> types;
  for (const auto& [name, value] : values) {
    ValueType& type = types.emplace_back(nb::cast<std::string>(name));
    if (nb::hasattr(value, "__dlpack__")) {
      const Tensor example = tensor_from(value);
      type.dtype = example.dtype();
      type.shape = example.partial_shape();
    } else {
      type.shape = shape_from(value);
    }
  }
  return types;
}

Mode mode_from(const std::string& name) {
  for (const Mode mode : {Mode::eager, Mode::graph, Mode::compiled}) {
    if (name_of(mode) == name) {
      return mode;
    }
  }
  throw Error(ErrorCode::invalid_input,
              "the mode must be 'eager', 'graph' or 'compiled', not '" + name + "'");
}

void construct_function(nb::pointer_and_handle<Function> self, nb::pointer_and_handle<Graph> graph,
                        const std::string& mode, nb::handle device,
                        const std::vector<std::pair<std::string, std::string>>& state,
                        size_t plan_cache_size) {
  CompileOptions options{
      .mode = mode_from(mode), .device = device_from(device), .plan_cache_size = plan_cache_size};
  for (const auto& [input, output] : state) {
    options.state.push_back({.input = input, .output = output});
  }

  self.h.attr("_closure") = closure_of(graph.h);
  new (self.p) Function(
      released([&](const Cancellation&) { return graph.p->runtime().compile(*graph.p, options); }));
}

/// A session for Python that holds the same parameters' values as `source`.
nb::object derived_session(Session session, nb::handle source) {
  nb::object derived = nb::cast(std::move(session));
  derived.attr("_closure") = closure_of(source);
  return derived;
}

nb::dict call_function(nb::pointer_and_handle<Function> self, const nb::args& positional,
                       nb::kwargs keywords) {
  require_unchanged(self.h);
  const Graph& graph = self.p->graph();
  return call_with(*self.p, graph, [&] { return graph.inputs(); }, positional, keywords);
}

void warm_function(const Function& self, const nb::args& positional, const nb::kwargs& keywords) {
  const std::vector<ValueType> types =
      types_from(values_by_name(positional, keywords, [&] { return self.graph().inputs(); }));
  run_released([&](const Cancellation& cancellation) { self.warm(types, cancellation); });
}

std::vector<ValueType> inputs_of(const Session& session) {
  return without_state(session.function().graph().inputs(), session.function(), &StatePair::input);
}

nb::dict call_session(nb::pointer_and_handle<Session> self, const nb::args& positional,
                      nb::kwargs keywords) {
  require_unchanged(self.h);
  return call_with(
      *self.p, self.p->function().graph(), [&] { return inputs_of(*self.p); }, positional,
      keywords);
}

void warm_session(Session& self, const nb::args& positional, const nb::kwargs& keywords) {
  const std::vector<ValueType> types =
      types_from(values_by_name(positional, keywords, [&] { return inputs_of(self); }));
  run_released([&](const Cancellation&) { self.warm(types); });
}

nb::object copy_session(nb::pointer_and_handle<Session> self) {
  return derived_session(released([&](const Cancellation&) { return *self.p; }), self.h);
}

void bind_sessions(nb::module_& module) {
  nb::class_<Session>(module, "Session", nb::dynamic_attr(),
                      "One stream of calls of a function, with the state that they hand on.")
      .def("__call__", &call_session,
           "Is called like its function, but without the inputs and outputs that are state.")
      .def("warm", &warm_session, "Makes the plan for a next call on these shapes or arrays.")
      .def("copy", &copy_session, "A session that goes on from the same state, on its own.")
      .def("__copy__", &copy_session)
      .def("__deepcopy__",
           [](nb::pointer_and_handle<Session> self, nb::handle) { return copy_session(self); })
      .def(
          "state",
          [](const Session& self) {
            return dict_of(released([&](const Cancellation&) { return self.state(); }));
          },
          "A copy of the state, by the names of the inputs.")
      .def(
          "set_state",
          [](Session& self, nb::handle values) {
            const NamedTensors state = named_tensors_from(as_dict(values, "values"));
            run_released([&](const Cancellation&) { self.set_state(state); });
          },
          "values"_a, "Replaces the named parts of the state by copies of these arrays.")
      .def("reset", &Session::reset, "Forgets the state, so that the next call is like the first.")
      .def_prop_ro("length", &Session::length, "How long the state that grows has become.")
      .def("truncate", &Session::truncate, "length"_a, "Cuts the state that grows back.")
      .def("__repr__", [](const Session& self) {
        const Function& function = self.function();
        return described("Session", inputs_of(self),
                         without_state(function.graph().outputs(), function, &StatePair::output));
      });
}

}  // namespace

void bind_functions(nb::module_& module) {
  nb::class_<Function>(module, "Function", nb::dynamic_attr(),
                       "A graph that is ready to run, on many threads at once.")
      .def("__init__", &construct_function, "graph"_a, "mode"_a, "device"_a.none(),
           "state"_a = nb::tuple(), "plan_cache_size"_a = CompileOptions().plan_cache_size)
      .def_prop_ro("graph",
                   [](nb::pointer_and_handle<Function> self) {
                     return derived_graph(self.p->graph(), self.h);
                   })
      .def("__repr__",
           [](const Function& self) {
             return described("Function", self.graph().inputs(), self.graph().outputs());
           })
      .def("__call__", &call_function,
           "Takes inputs in order or by name, and gives outputs by name. `outputs` maps names to "
           "arrays to write into, and `timeout` is the most seconds that it may take.")
      .def("warm", &warm_function,
           "Makes the plan for inputs of these shapes, or like these arrays.")
      .def(
          "session",
          [](nb::pointer_and_handle<Function> self) {
            return derived_session(self.p->session(), self.h);
          },
          "Starts a stream of calls, which carries over the state that `compile` was told of.")
      .def_prop_ro("cached_plan_count", &Function::cached_plan_count)
      .def("trim", &Function::trim, "Drops the cached plans.");

  bind_sessions(module);
}

}  // namespace tenon::python
