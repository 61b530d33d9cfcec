#include "opctl/engine_options.hpp"

#include <utility>

namespace tenon::opctl {

Option mode_option(std::string name, std::string& mode, std::string help) {
  return {.name = std::move(name),
          .target = &mode,
          .help = std::move(help),
          .value = "MODE",
          .choices = {"eager", "graph", "compiled"}};
}

Mode mode_named(std::string_view name) {
  return name == name_of(Mode::eager)   ? Mode::eager
         : name == name_of(Mode::graph) ? Mode::graph
                                        : Mode::compiled;
}

Options EngineOptions::options() {
  return {
      mode_option("--mode", mode_, "eager, graph or compiled (the default)"),
      {"--device", &device_, "Where to run, such as cpu (the default) or cuda:1", "DEVICE"},
      {.name = "--threads",
       .target = &threads_,
       .help = "How many threads a kernel may use; by default one per core",
       .value = "N",
       .minimum = 0},
      {"--strict", &strict_, "Fail if an operator would fall back from the device to the host"}};
}

Runtime EngineOptions::open_runtime(const Settings& settings) const {
  return settings.open_runtime({.threads = threads_, .strict_placement = strict_});
}

CompileOptions EngineOptions::compile_options(const Runtime& runtime) const {
  CompileOptions options{.mode = mode_named(mode_)};
  if (!device_.empty()) {
    options.device = runtime.device(device_);
  }
  return options;
}

}  // namespace tenon::opctl
