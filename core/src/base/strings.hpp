#pragma once

#include <string>
#include <string_view>
#include <tenon/core/text.hpp>
#include <vector>

namespace tenon::detail {

/// The non-empty pieces between separators.
std::vector<std::string> split(std::string_view text, char separator);

std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// A name from outside, in quotes and safe to print.
std::string quote(std::string_view name);

/// Names in quotes, as "'a', 'b' and 'c'", or "none". A long list is cut short.
std::string quote_all(const std::vector<std::string>& names);

/// A suggestion for a mistyped name, or else the list of all `candidates`, which are `plural`.
std::string suggest(std::string_view name, const std::vector<std::string>& candidates,
                    std::string_view plural);

/// "1 input" or "2 inputs".
std::string count_of(size_t count, std::string_view noun);

/// A C string that may be null.
inline std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

/// The `name` of each item.
template <typename Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) {
    names.push_back(item.name);
  }
  return names;
}

}  // namespace tenon::detail
