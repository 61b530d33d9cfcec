#pragma once

#include <string>
#include <tenon/tenon.hpp>
#include <vector>

#include "opctl/engine_options.hpp"
#include "opctl/model.hpp"

namespace tenon::opctl {

/// A compiled model, and inputs for it in host memory.
struct Execution {
  Function function;
  NamedTensors inputs;
  Mode mode;
};

/// The options that `run` and `bench` share.
class ExecutionOptions {
 public:
  Options options();

  [[nodiscard]] Execution prepare(const Settings& settings) const;

 private:
  ModelOptions model_;
  std::vector<std::string> inputs_;
  EngineOptions engine_;
};

}  // namespace tenon::opctl
