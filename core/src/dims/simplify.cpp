// The algebra of a DimStore: each rule holds for every value of the symbols in a run that succeeds.

#include <algorithm>
#include <numeric>
#include <tenon/sdk/dim.hpp>

#include "base/extents.hpp"
#include "dims/dim_store.hpp"

namespace tenon::detail {
namespace {

/// How deep a comparison looks into minima and maxima.
constexpr int kComparisonEffort = 3;

TenonDim apply_to_numbers(TenonDimOperation operation, int64_t left, int64_t right) {
  int64_t result = 0;
  bool fails = false;
  switch (operation) {
    case TENON_DIM_ADD:
      fails = __builtin_add_overflow(left, right, &result);
      break;
    case TENON_DIM_SUBTRACT:
      fails = __builtin_sub_overflow(left, right, &result);
      break;
    case TENON_DIM_MULTIPLY:
      fails = __builtin_mul_overflow(left, right, &result);
      break;
    case TENON_DIM_FLOOR_DIVIDE:
      fails = right == 0 || (left == INT64_MIN && right == -1);
      result = fails ? 0 : sdk::floor_quotient(left, right);
      break;
    case TENON_DIM_MAX:
      return std::max(left, right);
    case TENON_DIM_MIN:
      return std::min(left, right);
    default:
      fails = operation != TENON_DIM_BROADCAST || (left != right && left != 1 && right != 1);
      result = left == 1 ? right : left;
  }
  return fails || !is_known(result) ? TENON_DIM_UNKNOWN : result;
}

}  // namespace

TenonDim DimStore::apply(TenonDimOperation operation, TenonDim left, TenonDim right) {
  if (is_known(left) && is_known(right)) {
    return apply_to_numbers(operation, left, right);
  }
  if (operation == TENON_DIM_BROADCAST) {
    return broadcast(left, right);
  }
  if (operation == TENON_DIM_MULTIPLY && (left == 0 || right == 0)) {
    return 0;
  }
  if (left == TENON_DIM_UNKNOWN || right == TENON_DIM_UNKNOWN) {
    return TENON_DIM_UNKNOWN;
  }

  switch (operation) {
    case TENON_DIM_ADD:
      return left == 0 ? right : intern(add_scaled(terms_of(left), terms_of(right), 1));
    case TENON_DIM_SUBTRACT:
      return intern(add_scaled(terms_of(left), terms_of(right), -1));
    case TENON_DIM_MULTIPLY:
      return left == 1 ? right : intern(multiply(terms_of(left), terms_of(right)));
    case TENON_DIM_FLOOR_DIVIDE:
      return floor_divide(left, right);
    case TENON_DIM_MAX:
    case TENON_DIM_MIN:
      return extreme(operation, left, right);
    default:
      return TENON_DIM_UNKNOWN;
  }
}

TenonDim DimStore::floor_divide(TenonDim dividend, TenonDim divisor) {
  if (divisor == 0 || divisor == INT64_MIN) {
    return TENON_DIM_UNKNOWN;
  }
  if (const auto quotient = exact_quotient(terms_of(dividend), terms_of(divisor))) {
    return intern(quotient);
  }
  if (!is_known(divisor)) {
    return intern_atom(TENON_DIM_FLOOR_DIVIDE, dividend, divisor);
  }
  return divisor > 0
             ? floor_divide_by_number(dividend, divisor)
             : apply(TENON_DIM_FLOOR_DIVIDE, apply(TENON_DIM_SUBTRACT, 0, dividend), -divisor);
}

TenonDim DimStore::floor_divide_by_number(TenonDim dividend, int64_t divisor) {
  // (d*A + B + c) // d is A + c // d + (B + c % d) // d.
  Polynomial whole;
  Polynomial rest;
  for (const auto& [monomial, coefficient] : terms_of(dividend)) {
    const bool splits = monomial.empty() || coefficient % divisor == 0;
    const int64_t quotient = splits ? sdk::floor_quotient(coefficient, divisor) : 0;
    const int64_t remainder = splits ? coefficient % divisor : coefficient;
    if (quotient != 0) {
      whole[monomial] = quotient;
    }
    if (remainder != 0) {
      rest[monomial] = splits && remainder < 0 ? remainder + divisor : remainder;
    }
  }

  // (g*B + c) // (g*d) is (B + c // g) // d.
  const int64_t factor = std::gcd(common_factor(rest), divisor);
  for (auto& [monomial, coefficient] : rest) {
    coefficient /= factor;
  }
  std::erase_if(rest, [](const auto& term) { return term.second == 0; });
  divisor /= factor;

  const TenonDim numerator = intern(rest);
  const int64_t constant = constant_term(rest);
  const Atom* nested =
      sole_atom(apply(TENON_DIM_SUBTRACT, numerator, constant), TENON_DIM_FLOOR_DIVIDE);

  TenonDim part = numerator;
  if (divisor != 1 && nested != nullptr && is_known(nested->right)) {
    // (x // e + c) // d is (x + c*e) // (e*d).
    const TenonDim shift = apply(TENON_DIM_MULTIPLY, constant, nested->right);
    part = apply(TENON_DIM_FLOOR_DIVIDE, apply(TENON_DIM_ADD, nested->left, shift),
                 apply(TENON_DIM_MULTIPLY, nested->right, divisor));
  } else if (divisor != 1 && numerator != TENON_DIM_UNKNOWN) {
    part = intern_atom(TENON_DIM_FLOOR_DIVIDE, numerator, divisor);
  }
  return apply(TENON_DIM_ADD, intern(whole), part);
}

bool DimStore::surely_at_least(TenonDim high, TenonDim low, int effort) {
  if (bounds(high).lowest >= bounds(low).highest ||
      bounds(apply(TENON_DIM_SUBTRACT, high, low)).lowest >= 0) {
    return true;
  }
  if (effort == 0) {
    return false;
  }

  const Atom* minimum = sole_atom(low, TENON_DIM_MIN);
  const Atom* maximum = sole_atom(high, TENON_DIM_MAX);
  return (minimum != nullptr && (surely_at_least(high, minimum->left, effort - 1) ||
                                 surely_at_least(high, minimum->right, effort - 1))) ||
         (maximum != nullptr && (surely_at_least(maximum->left, low, effort - 1) ||
                                 surely_at_least(maximum->right, low, effort - 1)));
}

TenonDim DimStore::extreme(TenonDimOperation operation, TenonDim left, TenonDim right) {
  if (surely_at_least(left, right, kComparisonEffort)) {
    return operation == TENON_DIM_MAX ? left : right;
  }
  if (surely_at_least(right, left, kComparisonEffort)) {
    return operation == TENON_DIM_MAX ? right : left;
  }

  const bool is_ordered = is_known(right) || (!is_known(left) && left < right);
  return is_ordered ? intern_atom(operation, left, right) : intern_atom(operation, right, left);
}

/// Whether broadcasting the two can only give `wide`.
bool DimStore::absorbs(TenonDim wide, TenonDim narrow) {
  if (wide == narrow || narrow == 1 || (wide != TENON_DIM_UNKNOWN && !bounds(wide).contains(1))) {
    return true;
  }

  // min(N, c) is N, or else it is c and broadcasts against the larger N only as 1.
  const Atom* minimum = sole_atom(narrow, TENON_DIM_MIN);
  if (minimum != nullptr && minimum->left == wide && bounds(minimum->right).lowest >= 1) {
    return true;
  }
  const Atom* joined = sole_atom(wide, TENON_DIM_BROADCAST);
  return joined != nullptr && (absorbs(joined->left, narrow) || absorbs(joined->right, narrow));
}

TenonDim DimStore::broadcast(TenonDim left, TenonDim right) {
  if (is_known(right) && right != 1) {
    return right;
  }
  if (absorbs(left, right)) {
    return left;
  }
  if (absorbs(right, left)) {
    return right;
  }
  if (left == TENON_DIM_UNKNOWN || right == TENON_DIM_UNKNOWN) {
    return TENON_DIM_UNKNOWN;
  }
  return intern_atom(TENON_DIM_BROADCAST, std::min(left, right), std::max(left, right));
}

bool DimStore::surely_differ(TenonDim left, TenonDim right) {
  if (bounds(left).highest < bounds(right).lowest || bounds(right).highest < bounds(left).lowest) {
    return true;
  }

  const TenonDim difference = apply(TENON_DIM_SUBTRACT, left, right);
  if (difference == TENON_DIM_UNKNOWN || is_known(difference)) {
    return difference != TENON_DIM_UNKNOWN && difference != 0;
  }
  const Polynomial terms = terms_of(difference);
  return !bounds(difference).contains(0) || constant_term(terms) % common_factor(terms) != 0;
}

}  // namespace tenon::detail
