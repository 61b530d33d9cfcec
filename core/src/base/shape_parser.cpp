#include <algorithm>
#include <cctype>
#include <charconv>
#include <tenon/core/shape.hpp>

#include "base/raise.hpp"
#include "base/strings.hpp"

namespace tenon {
namespace {

using Pieces = std::vector<std::string_view>;

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

Pieces pieces_between(std::string_view text, std::string_view separator) {
  Pieces pieces;
  for (size_t end = text.find(separator); end != text.npos; end = text.find(separator)) {
    pieces.push_back(trimmed(text.substr(0, end)));
    text.remove_prefix(end + separator.size());
  }
  pieces.push_back(trimmed(text));
  return pieces;
}

bool is_number(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

bool is_name(std::string_view text) {
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.'; };
  return !text.empty() && !is_number(text.substr(0, 1)) && std::ranges::all_of(text, in_word);
}

/// Splits "3x4", "Nx3" or "3×4", but not a name such as "max_length".
Pieces pieces_of_product(std::string_view text) {
  for (const std::string_view separator : {"×", "x", "X"}) {
    Pieces pieces = pieces_between(text, separator);
    const auto is_plain = [](std::string_view piece) { return is_number(piece) || piece == "?"; };
    const bool whole = std::ranges::none_of(pieces, &std::string_view::empty);
    if (pieces.size() > 1 && whole && (separator == "×" || std::ranges::any_of(pieces, is_plain))) {
      return pieces;
    }
  }
  return {text};
}

[[noreturn]] void reject_shape(std::string_view text, const std::string& why) {
  detail::reject("{} is not a shape: {}. Write it as 3, (3, 0), 3x4, N,3,? or ()",
                 detail::quote(text), why);
}

Size parse_size(std::string_view piece, std::string_view text) {
  if (piece == "?" || piece == "None") {
    return "?";
  }
  if (is_name(piece)) {
    return std::string(piece);
  }
  if (piece.starts_with('-') && is_number(piece.substr(1))) {
    reject_shape(text, "a size cannot be negative, and ? stands for an unknown one");
  }
  if (!is_number(piece)) {
    reject_shape(text, piece.empty() ? "a size is missing" : detail::quote(piece) + " is no size");
  }

  int64_t number = 0;
  if (std::from_chars(piece.data(), piece.data() + piece.size(), number).ec != std::errc()) {
    reject_shape(text, detail::quote(piece) + " does not fit in 64 bits");
  }
  return number;
}

}  // namespace

PartialShape PartialShape::parse(std::string_view text) {
  std::string_view inner = trimmed(text);
  if ((inner.starts_with('(') && inner.ends_with(')')) ||
      (inner.starts_with('[') && inner.ends_with(']'))) {
    inner = trimmed(inner.substr(1, inner.size() - 2));
    if (inner.empty()) {
      return {};
    }
  }

  Pieces pieces = pieces_between(inner, ",");
  if (pieces.size() == 1) {
    pieces = pieces_of_product(inner);
  } else if (pieces.back().empty()) {
    pieces.pop_back();
  }

  std::vector<Size> sizes;
  for (const std::string_view piece : pieces) {
    sizes.push_back(parse_size(piece, text));
  }
  return sizes;
}

}  // namespace tenon
