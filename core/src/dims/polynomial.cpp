#include "dims/polynomial.hpp"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace tenon::detail {
namespace {

constexpr int kMostDivisionSteps = 64;

/// Tells whether it fits. The lowest int64 does not, so every coefficient can be negated.
bool add_term(Polynomial& sum, const Monomial& monomial, int64_t coefficient, int64_t factor) {
  int64_t& total = sum[monomial];
  if (__builtin_mul_overflow(coefficient, factor, &coefficient) ||
      __builtin_add_overflow(total, coefficient, &total) || total == INT64_MIN) {
    return false;
  }
  if (total == 0) {
    sum.erase(monomial);
  }
  return true;
}

}  // namespace

int64_t constant_term(const Polynomial& polynomial) {
  const auto constant = polynomial.find({});
  return constant == polynomial.end() ? 0 : constant->second;
}

int64_t common_factor(const Polynomial& polynomial) {
  int64_t factor = 0;
  for (const auto& [monomial, coefficient] : polynomial) {
    factor = monomial.empty() ? factor : std::gcd(factor, coefficient);
  }
  return factor;
}

std::optional<Polynomial> add_scaled(Polynomial left, const Polynomial& right, int64_t factor) {
  for (const auto& [monomial, coefficient] : right) {
    if (!add_term(left, monomial, coefficient, factor)) {
      return std::nullopt;
    }
  }
  return left;
}

std::optional<Polynomial> multiply(const Polynomial& left, const Polynomial& right) {
  Polynomial product;
  for (const auto& [left_atoms, left_coefficient] : left) {
    for (const auto& [right_atoms, right_coefficient] : right) {
      Monomial atoms;
      std::ranges::merge(left_atoms, right_atoms, std::back_inserter(atoms));
      if (!add_term(product, atoms, left_coefficient, right_coefficient)) {
        return std::nullopt;
      }
    }
  }
  return product;
}

std::optional<Polynomial> exact_quotient(Polynomial dividend, const Polynomial& divisor) {
  const auto& [lead_atoms, lead_coefficient] = *divisor.begin();
  Polynomial quotient;
  for (int step = 0; !dividend.empty(); ++step) {
    const auto [atoms, coefficient] = *dividend.begin();
    if (step == kMostDivisionSteps || coefficient == INT64_MIN ||
        coefficient % lead_coefficient != 0 || !std::ranges::includes(atoms, lead_atoms)) {
      return std::nullopt;
    }

    Monomial rest;
    std::ranges::set_difference(atoms, lead_atoms, std::back_inserter(rest));
    quotient[rest] = coefficient / lead_coefficient;

    const std::optional<Polynomial> part = multiply({{rest, quotient[rest]}}, divisor);
    std::optional<Polynomial> remainder = part ? add_scaled(dividend, *part, -1) : std::nullopt;
    if (!remainder) {
      return std::nullopt;
    }
    dividend = std::move(*remainder);
  }
  return quotient;
}

}  // namespace tenon::detail
