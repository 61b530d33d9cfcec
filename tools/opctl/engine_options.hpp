#pragma once

#include <string>
#include <string_view>
#include <tenon/tenon.hpp>

#include "opctl/command.hpp"

namespace tenon::opctl {

/// An option whose value is the name of a mode.
Option mode_option(std::string name, std::string& mode, std::string help);

Mode mode_named(std::string_view name);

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
