#include "opctl/check/syntax.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <tenon/core/error.hpp>

namespace tenon::opctl::check {
namespace {

/// Reads a word and the mark that follows it.
std::optional<Phrase> word_before(char mark, std::string_view text) {
  const auto is_in_word = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };

  const size_t place = text.find(mark);
  const std::string_view word = trimmed(text.substr(0, place));
  if (place == std::string_view::npos || word.empty() || !std::ranges::all_of(word, is_in_word)) {
    return std::nullopt;
  }
  return Phrase{word, trimmed(text.substr(place + 1))};
}

}  // namespace

void throw_unreadable(std::string_view text, std::string_view reason) {
  throw Error(ErrorCode::invalid_input, fmt::format("cannot read \"{}\": {}", text, reason));
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  return text.substr(0, text.find_last_not_of(kSpaces) + 1);
}

std::vector<std::string_view> split_at_commas(std::string_view text) {
  // This bounds the recursion of the parsers.
  constexpr int kDeepest = 100;

  std::vector<std::string_view> parts;
  size_t start = 0;
  int depth = 0;
  bool is_quoted = false;
  for (size_t place = 0; place < text.size() && depth >= 0 && depth <= kDeepest; ++place) {
    const char mark = text[place];
    if (mark == '\'' || is_quoted) {
      is_quoted = is_quoted != (mark == '\'');
    } else if (mark == '(' || mark == '[' || mark == '{') {
      ++depth;
    } else if (mark == ')' || mark == ']' || mark == '}') {
      --depth;
    } else if (mark == ',' && depth == 0) {
      parts.push_back(trimmed(text.substr(start, place - start)));
      start = place + 1;
    }
  }
  if (depth != 0 || is_quoted) {
    throw_unreadable(text,
                     depth > kDeepest ? "it nests too deeply" : "a bracket or quote is unpaired");
  }

  if (const std::string_view last = trimmed(text.substr(start)); !last.empty()) {
    parts.push_back(last);
  }
  return parts;
}

std::optional<Phrase> as_call(std::string_view text) {
  std::optional<Phrase> call = word_before('(', text);
  if (!call || !call->rest.ends_with(')')) {
    return std::nullopt;
  }
  call->rest = trimmed(call->rest.substr(0, call->rest.size() - 1));
  return call;
}

std::optional<Phrase> as_assignment(std::string_view text) { return word_before('=', text); }

}  // namespace tenon::opctl::check
