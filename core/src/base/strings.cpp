#include "base/strings.hpp"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/raise.hpp"

namespace tenon {
namespace {

/// The length of the printable character that starts `text`, or 0 if there is none.
size_t printable_length(std::string_view text) {
  const auto byte = [text](size_t index) {
    return index < text.size() ? static_cast<unsigned char>(text[index]) : 0U;
  };
  const unsigned lead = byte(0);
  if (lead < 0x80) {
    return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  }
  if (lead < 0xC2 || lead > 0xF4) {
    return 0;
  }

  const size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  unsigned code = lead & (0xFFU >> (length + 1));
  for (size_t index = 1; index < length; ++index) {
    if ((byte(index) & 0xC0U) != 0x80) {
      return 0;
    }
    code = (code << 6U) | (byte(index) & 0x3FU);
  }

  // Below these lie overlong forms, and for two bytes the C1 controls.
  const unsigned lowest = length == 2 ? 0xA0 : (length == 3 ? 0x800 : 0x10000);
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  const bool turns_direction =
      (code >= 0x202A && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < lowest || code > 0x10FFFF || is_surrogate || turns_direction ? 0 : length;
}

/// The edits between two names, where swapping neighbours is one and case costs nothing.
size_t edit_distance(std::string_view left, std::string_view right) {
  const auto same = [&](size_t row, size_t column) {
    return std::tolower(static_cast<unsigned char>(left[row - 1])) ==
           std::tolower(static_cast<unsigned char>(right[column - 1]));
  };

  std::vector<size_t> current(right.size() + 1);
  std::iota(current.begin(), current.end(), 0);
  std::vector<size_t> previous = current;
  std::vector<size_t> before_previous = current;
  for (size_t row = 1; row <= left.size(); ++row) {
    before_previous.swap(previous);
    previous.swap(current);
    current[0] = row;
    for (size_t column = 1; column <= right.size(); ++column) {
      current[column] = std::min({previous[column] + 1, current[column - 1] + 1,
                                  previous[column - 1] + (same(row, column) ? 0 : 1)});
      if (row > 1 && column > 1 && same(row - 1, column) && same(row, column - 1)) {
        current[column] = std::min(current[column], before_previous[column - 2] + 1);
      }
    }
  }
  return current.back();
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t length = printable_length(text);
    if (length == 0) {
      result += detail::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result;
}

std::string did_you_mean(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestName = 256;
  if (name.size() > kLongestName) {
    return "";
  }

  const std::string* nearest = nullptr;
  size_t shortest = std::max<size_t>(name.size() / 3, 1) + 1;
  for (const std::string& candidate : candidates) {
    const size_t distance =
        candidate.size() > kLongestName ? kLongestName : edit_distance(name, candidate);
    if (distance < shortest && distance < std::max(name.size(), candidate.size())) {
      shortest = distance;
      nearest = &candidate;
    }
  }
  return nearest == nullptr ? "" : "; did you mean " + detail::quote(*nearest) + "?";
}

namespace detail {

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    if (end > 0) {
      pieces.emplace_back(text.substr(0, end));
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string text;
  for (size_t index = 0; index < pieces.size(); ++index) {
    text += index == 0 ? "" : separator;
    text += pieces[index];
  }
  return text;
}

std::string quote(std::string_view name) { return "'" + printable(name) + "'"; }

std::string quote_all(const std::vector<std::string>& names) {
  constexpr size_t kMostListed = 20;
  if (names.size() < 2) {
    return names.empty() ? "none" : quote(names[0]);
  }

  std::vector<std::string> quoted;
  while (quoted.size() < std::min(names.size() - 1, kMostListed)) {
    quoted.push_back(quote(names[quoted.size()]));
  }
  const size_t rest = names.size() - quoted.size();
  return join(quoted, ", ") + " and " + (rest == 1 ? quote(names.back()) : format("{} more", rest));
}

std::string suggest(std::string_view name, const std::vector<std::string>& candidates,
                    std::string_view plural) {
  if (candidates.empty()) {
    return format("; there are no {}", plural);
  }
  const std::string suggestion = did_you_mean(name, candidates);
  return suggestion.empty() ? format("; the {} are {}", plural, quote_all(candidates)) : suggestion;
}

std::string count_of(size_t count, std::string_view noun) {
  return format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace detail
}  // namespace tenon
