/// The punctuation of examples.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace tenon::opctl::check {

/// Throws an error that quotes `text`.
[[noreturn]] void throw_unreadable(std::string_view text, std::string_view reason);

std::string_view trimmed(std::string_view text);

/// The trimmed parts between the commas that lie outside all brackets and quotes.
std::vector<std::string_view> split_at_commas(std::string_view text);

/// A word, and what follows it.
struct Phrase {
  std::string_view word;
  std::string_view rest;
};

/// Reads `word(rest)`.
std::optional<Phrase> as_call(std::string_view text);

/// Reads `word=rest`.
std::optional<Phrase> as_assignment(std::string_view text);

}  // namespace tenon::opctl::check
