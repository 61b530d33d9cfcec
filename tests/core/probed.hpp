#pragma once

#include <map>
#include <mutex>
#include <string>
#include <tenon/ops.hpp>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {

/// A runtime of its own with the probe plugin, and a count of each message that it logs.
class Probed {
 public:
  explicit Probed(RuntimeOptions options = {}) : runtime(logging(std::move(options))) {
    runtime.load(test_plugin("core_probe"));
  }

  /// A tensor of the shared runtime, in this one.
  [[nodiscard]] Tensor own(const Tensor& tensor) const { return tensor.to(runtime); }

  /// Calls an operator by name in a mode.
  [[nodiscard]] Tensor call(Mode mode, const std::string& op, Tensors inputs) const {
    for (Tensor& input : inputs) {
      input = own(input);
    }
    return run_in(mode, [&](const Tensors& in) { return runtime.op(op)(in); }, inputs)[0];
  }

  std::map<std::string, int> logged;

 private:
  RuntimeOptions logging(RuntimeOptions options) {
    options.log = [this](LogLevel, std::string_view message) {
      const std::scoped_lock lock(mutex_);
      ++logged[std::string(message)];
    };
    return options;
  }

  std::mutex mutex_;

 public:
  Runtime runtime;
};

}  // namespace tenon::test
