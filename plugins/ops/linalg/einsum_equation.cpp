#include "einsum_equation.hpp"

#include <algorithm>

namespace tenon::linalg {
namespace {

using namespace sdk;

constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kArrow = "->";
constexpr std::string_view kLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

int64_t letter_count(std::string_view term) {
  return std::ssize(term) -
         (term.find(kEllipsis) == std::string_view::npos ? 0 : std::ssize(kEllipsis));
}

/// The labels of a term whose ellipsis, if it has one, stands for `hidden` axes.
std::string labels_of(std::string_view term, int64_t hidden) {
  std::string labels(term);
  const size_t place = labels.find(kEllipsis);
  if (place != std::string::npos) {
    labels.erase(place, kEllipsis.size());
  }
  require(labels.find_first_not_of(kLetters) == std::string::npos,
          "a term of 'equation' may have only letters and one ellipsis");

  for (int64_t axis = 1; place != std::string::npos && axis <= hidden; ++axis) {
    labels.insert(place, 1, static_cast<char>(axis));
  }
  return labels;
}

}  // namespace

EinsumEquation::EinsumEquation(std::string_view text, std::span<const int64_t> ranks) {
  std::string compact(text);
  std::erase(compact, ' ');
  const size_t arrow = compact.find(kArrow);
  const std::string left = compact.substr(0, arrow);
  require(std::ranges::count(left, ',') + 1 == std::ssize(ranks),
          "'equation' must have one term for each of the ", ranks.size(), " operands");

  int64_t most_hidden = 0;
  std::string all_labels;
  for (size_t start = 0; const int64_t rank : ranks) {
    const std::string term = left.substr(start, left.find(',', start) - start);
    const int64_t hidden = rank - letter_count(term);
    inputs.push_back(labels_of(term, hidden));
    require(std::ssize(inputs.back()) == rank, "the term '", term,
            "' does not fit an operand of rank ", rank);
    most_hidden = std::max(most_hidden, hidden);
    all_labels += inputs.back();
    start += term.size() + 1;
  }

  if (arrow == std::string::npos) {
    output = labels_of(kEllipsis, most_hidden);
    std::ranges::copy_if(kLetters, std::back_inserter(output),
                         [&](char letter) { return std::ranges::count(all_labels, letter) == 1; });
    return;
  }
  output = labels_of(compact.substr(arrow + kArrow.size()), most_hidden);
  for (const char label : output) {
    require(std::ranges::count(output, label) == 1 && all_labels.find(label) != std::string::npos,
            "each label of the result must occur once there, and in some operand");
  }
}

}  // namespace tenon::linalg
