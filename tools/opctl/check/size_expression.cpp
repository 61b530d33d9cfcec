#include "opctl/check/size_expression.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>
#include <string_view>

#include "opctl/check/elements.hpp"

namespace tenon::opctl::check {
namespace {

/// Reads an expression as the core prints it. NaN stands for a value that cannot be told.
class ExpressionReader {
 public:
  ExpressionReader(std::string_view text, const SizeValues& values)
      : rest_(text), values_(values) {}

  Number whole() {
    const Number value = sum();
    return rest_.empty() ? value : kUntold;
  }

 private:
  static constexpr Number kUntold = std::numeric_limits<Number>::quiet_NaN();

  bool take(std::string_view token) {
    const bool is_next = rest_.starts_with(token);
    rest_.remove_prefix(is_next ? token.size() : 0);
    return is_next;
  }

  Number sum() {
    Number total = take("-") ? -product() : product();
    while (true) {
      if (take(" + ")) {
        total += product();
      } else if (take(" - ")) {
        total -= product();
      } else {
        return total;
      }
    }
  }

  Number product() {
    Number total = factor();
    while (true) {
      if (take("*")) {
        total *= factor();
      } else if (take(" // ")) {
        total = std::floor(total / factor());
      } else {
        return total;
      }
      total = holds(DType::int64, total) ? total : kUntold;
    }
  }

  Number factor() {
    if (take("-")) {
      return -factor();
    }

    const auto end = std::ranges::find_if(
        rest_, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
    const std::string word(rest_.begin(), end);
    rest_.remove_prefix(word.size());
    if (take("(")) {
      const Number value = word.empty() ? sum() : function(word);
      return take(")") ? value : kUntold;
    }

    if (const auto named = values_.find(word); named != values_.end()) {
      return named->second;
    }
    return !word.empty() && std::isdigit(word.front()) != 0 ? std::stold(word) : kUntold;
  }

  Number function(std::string_view name) {
    const Number left = sum();
    const Number right = take(", ") ? sum() : kUntold;
    if (std::isnan(left) || std::isnan(right)) {
      return kUntold;
    }
    if (name == "broadcast") {
      return left == 1 ? right : left;
    }
    return name == "max" ? std::max(left, right) : std::min(left, right);
  }

  std::string_view rest_;
  const SizeValues& values_;
};

}  // namespace

std::optional<int64_t> evaluate(const Size& size, const SizeValues& values) {
  const Number value = ExpressionReader(to_string(size), values).whole();
  return holds(DType::int64, value) ? std::optional(static_cast<int64_t>(value)) : std::nullopt;
}

}  // namespace tenon::opctl::check
