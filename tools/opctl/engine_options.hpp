#pragma once

#include <string>
#include <tenon/tenon.hpp>

#include "opctl/command.hpp"

namespace tenon::opctl {

/// The options that say how and where models run.
class EngineOptions {
 public:
  Options options();

  [[nodiscard]] Runtime open_runtime(const Settings& settings) const;
  [[nodiscard]] CompileOptions compile_options(const Runtime& runtime) const;

 private:
  std::string mode_ = "compiled";
  std::string device_;
  int threads_ = 0;
  bool strict_ = false;
};

}  // namespace tenon::opctl
