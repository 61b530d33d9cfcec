#pragma once

#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <type_traits>

namespace tenon::sdk {

/// Appends a value to a message. Other types join in by overloading this function.
inline void append_text(std::string& text, std::string_view value) { text += value; }

template <typename Number>
  requires std::is_arithmetic_v<Number>
void append_text(std::string& text, Number value) {
  if constexpr (std::is_same_v<Number, bool>) {
    text += value ? "true" : "false";
  } else if constexpr (std::is_same_v<Number, char>) {
    text += value;
  } else {
    std::array<char, 32> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr;
    text.append(digits.data(), static_cast<size_t>(end - digits.data()));
  }
}

/// Joins strings, numbers, dtypes, dims and shapes into one message.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] std::string to_text(const Parts&... parts) {
  std::string text;
  (append_text(text, parts), ...);
  return text;
}

/// Writes items as Python writes a tuple: "()", "(3,)" or "(3, 0)".
template <typename Items>
std::string tuple_text(const Items& items) {
  std::string text = "(";
  const char* separator = "";
  for (const auto& item : items) {
    text += separator;
    append_text(text, item);
    separator = ", ";
  }
  return text + (items.size() == 1 ? ",)" : ")");
}

}  // namespace tenon::sdk
