#include <tenon/core/error.hpp>
#include <utility>

#include "base/raise.hpp"

namespace tenon {

Error::Error(ErrorCode code, const std::string& message)
    : Error(code, message, "", message.substr(0, message.find('\n'))) {}

Error::Error(ErrorCode code, const std::string& message, std::string op, std::string cause)
    : std::runtime_error(message),
      code_(code),
      parts_(std::make_shared<Parts>(Parts{.op = std::move(op), .cause = std::move(cause)})) {}

std::string_view name_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::invalid_input:
      return "invalid input";
    case ErrorCode::unsupported:
      return "unsupported";
    case ErrorCode::cancelled:
      return "cancelled";
    case ErrorCode::out_of_memory:
      return "out of memory";
    case ErrorCode::plugin_fault:
      return "plugin fault";
    case ErrorCode::io:
      return "input/output error";
    case ErrorCode::device:
      return "device error";
  }
  return "unknown error";
}

void detail::raise_erased(ErrorCode code, fmt::string_view format, fmt::format_args arguments) {
  throw Error(code, fmt::vformat(format, arguments));
}

}  // namespace tenon
