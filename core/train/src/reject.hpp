#pragma once

#include <fmt/format.h>

#include <tenon/core/error.hpp>
#include <utility>

namespace tenon::train {

template <typename... Parts>
[[noreturn]] void reject(fmt::format_string<Parts...> text, Parts&&... parts) {
  throw Error(ErrorCode::invalid_input, fmt::format(text, std::forward<Parts>(parts)...));
}

}  // namespace tenon::train
