#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;

void bind_runtime(nb::module_& module) {
  nb::class_<PluginInfo>(module, "PluginInfo", "A library that was found or named.")
      .def_ro("path", &PluginInfo::path)
      .def_ro("name", &PluginInfo::name)
      .def_ro("version", &PluginInfo::version)
      .def_prop_ro("status", [](const PluginInfo& self) { return name_of(self.status); })
      .def_ro("reason", &PluginInfo::reason)
      .def("__repr__", [](const PluginInfo& self) {
        return nb::str("<plugin {} {}: {}>").format(self.name, self.version, name_of(self.status));
      });

  module.def(
      "configure",
      [](int threads, int64_t memory_budget, bool strict_placement,
         const std::map<std::string, std::string>& options) {
        configure({.threads = threads,
                   .memory_budget = memory_budget,
                   .strict_placement = strict_placement,
                   .plugin_options = {options.begin(), options.end()}});
      },
      nb::kw_only(), "threads"_a = 0, "memory_budget"_a = 0, "strict_placement"_a = false,
      "plugin_options"_a = nb::dict(), "Sets up the runtime, before any other use of the package.");
  module.def(
      "load_plugin", [](const std::filesystem::path& path) { return runtime().load(path); },
      "path"_a, "Loads a plugin. Its operators are attributes of the package at once.");
  module.def(
      "trim", [] { run_released([](const Cancellation&) { runtime().trim(); }); },
      "Gives the devices' cached memory back to the system.");
  module.def(
      "plugins", [] { return runtime().plugins(); }, "The loaded, deferred and refused plugins.");
}

}  // namespace
}  // namespace tenon::python

NB_MODULE(_core, module) {  // NOLINT(performance-unnecessary-value-param)
  using namespace tenon::python;

  // The package's namespace holds operators until the interpreter has ended.
  nb::set_leak_warnings(false);
  module.attr("__version__") = TENON_VERSION;

  watch_fork_and_exit();
  translate_errors();
  bind_runtime(module);
  nb::class_<tenon::Tensor> tensor = bind_tensors(module);
  bind_dlpack(module, tensor);
  bind_operators(module, tensor);
  bind_graphs(module);
  bind_functions(module);
  bind_gradients(module);
  bind_parameters(module);
  bind_torch_calls(module);
}
