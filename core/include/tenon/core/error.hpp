#pragma once

#include <tenon/abi.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tenon {

/// Whose problem an error is.
enum class ErrorCode : TenonStatus {
  invalid_input = TENON_INVALID_INPUT,
  unsupported = TENON_UNSUPPORTED,
  cancelled = TENON_CANCELLED,
  out_of_memory = TENON_OUT_OF_MEMORY,
  plugin_fault = TENON_PLUGIN_FAULT,
  io = TENON_IO_ERROR,
  device = TENON_DEVICE_ERROR,
};

std::string_view name_of(ErrorCode code);

/// Every failure that the library reports. `code`, `op` and `cause` are the same in every mode;
/// `what` adds the node, the inputs and where they came from.
class Error : public std::runtime_error {
 public:
  /// The first line of `message` is the cause.
  Error(ErrorCode code, const std::string& message);
  Error(ErrorCode code, const std::string& message, std::string op, std::string cause);

  [[nodiscard]] ErrorCode code() const { return code_; }

  /// The operator that failed, or nothing.
  [[nodiscard]] const std::string& op() const { return parts_->op; }

  /// One line that says what is wrong.
  [[nodiscard]] const std::string& cause() const { return parts_->cause; }

 private:
  struct Parts {
    std::string op;
    std::string cause;
  };

  ErrorCode code_;
  std::shared_ptr<const Parts> parts_;
};

}  // namespace tenon
