#pragma once

#include <fmt/format.h>

#include <string>
#include <tenon/core/error.hpp>

namespace tenon::detail {

using fmt::format;

[[noreturn, gnu::cold]] void raise_erased(ErrorCode code, fmt::string_view format,
                                          fmt::format_args arguments);

/// Throws an Error whose message is formatted.
template <typename... Arguments>
[[noreturn]] void raise(ErrorCode code, fmt::format_string<Arguments...> format,
                        Arguments&&... arguments) {
  raise_erased(code, format.get(), fmt::make_format_args(arguments...));
}

/// Throws the error for bad input.
template <typename... Arguments>
[[noreturn]] void reject(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  raise_erased(ErrorCode::invalid_input, format.get(), fmt::make_format_args(arguments...));
}

/// Throws the error for a plugin that broke its contract.
template <typename... Arguments>
[[noreturn]] void blame_plugin(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  raise_erased(ErrorCode::plugin_fault, format.get(), fmt::make_format_args(arguments...));
}

}  // namespace tenon::detail
