#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace tenon::detail {

/// A product of atoms, by their numbers in rising order. The empty one is 1.
using Monomial = std::vector<int32_t>;

/// Graded lexicographic order, highest first, so that the constant comes last.
struct MonomialOrder {
  bool operator()(const Monomial& left, const Monomial& right) const {
    return left.size() != right.size() ? left.size() > right.size() : left < right;
  }
};

/// A sum of monomials, each with a coefficient that is not 0.
using Polynomial = std::map<Monomial, int64_t, MonomialOrder>;

int64_t constant_term(const Polynomial& polynomial);

/// The greatest common divisor of the coefficients, the constant's aside; 0 if there are none.
int64_t common_factor(const Polynomial& polynomial);

// These give nothing where a coefficient would overflow.

/// `left + factor * right`.
std::optional<Polynomial> add_scaled(Polynomial left, const Polynomial& right, int64_t factor);

std::optional<Polynomial> multiply(const Polynomial& left, const Polynomial& right);

/// Also nothing if the division leaves a remainder. The divisor is not 0.
std::optional<Polynomial> exact_quotient(Polynomial dividend, const Polynomial& divisor);

}  // namespace tenon::detail
