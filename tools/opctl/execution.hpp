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

  /// What `--shape` says of the inputs that are to be made.
  std::vector<ValueType> shapes;

  /// The seconds that a first run on made inputs may take, or 0 for the usual limit.
  double timeout = 0;
};

/// The options of the commands that run a model.
class ExecutionOptions {
 public:
  Options options();

  /// The same with `--shape` and `--timeout`, for a command that makes the inputs which it is not
  /// given.
  Options options_with_shapes();

  [[nodiscard]] Execution prepare(const Settings& settings) const;

  /// The same, with the plugins of this runtime.
  [[nodiscard]] Execution prepare(const Runtime& runtime) const;

  [[nodiscard]] const EngineOptions& engine() const { return engine_; }

 private:
  ModelOptions model_;
  std::vector<std::string> shapes_;
  std::vector<std::string> inputs_;
  double timeout_ = 0;
  EngineOptions engine_;
};

}  // namespace tenon::opctl
