#include "opctl/engine_options.hpp"

namespace tenon::opctl {

Options EngineOptions::options() {
  return {
      {.name = "--mode",
       .target = &mode_,
       .help = "eager, graph or compiled (the default)",
       .value = "MODE",
       .choices = {"eager", "graph", "compiled"}},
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
  CompileOptions options;
  for (const Mode mode : {Mode::eager, Mode::graph, Mode::compiled}) {
    options.mode = name_of(mode) == mode_ ? mode : options.mode;
  }
  if (!device_.empty()) {
    options.device = runtime.device(device_);
  }
  return options;
}

}  // namespace tenon::opctl
