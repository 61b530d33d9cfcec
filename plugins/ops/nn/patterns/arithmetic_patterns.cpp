#include "arithmetic_patterns.hpp"

#include <string_view>

namespace tenon::nn {

using namespace sdk;

namespace {

/// Bounds the work on one product, whatever the graph.
constexpr int kMostExpansions = 8;

/// The operands of a node that multiplies.
std::optional<Factors> direct_factors(const Node& node) {
  const std::string_view op = node.op();
  const Value x = node.input(0);
  if (op == "multiply") {
    return Factors{.values = node.inputs()};
  }
  if (op == "square") {
    return Factors{.values = {x, x}};
  }

  const std::optional<double> number =
      op == "divide" || op == "power" ? constant_number(node.input(1)) : std::nullopt;
  if (op == "divide" && number && *number != 0) {
    return Factors{.coefficient = 1 / *number, .values = {x}};
  }
  if (op == "power" && (number == 2.0 || number == 3.0)) {
    return Factors{.values = Values(static_cast<size_t>(*number), x)};
  }
  return std::nullopt;
}

Factors expand(const RewriteContext& ctx, Factors pending) {
  Factors result{.coefficient = pending.coefficient};
  int expansions = 0;
  for (size_t index = 0; index < pending.values.size(); ++index) {
    const Value value = pending.values[index];
    if (const std::optional<double> number = constant_number(value)) {
      result.coefficient *= *number;
      continue;
    }

    const bool may_expand =
        expansions < kMostExpansions && !value.is_constant() && ctx.use_count(value) == 1;
    const std::optional<Node> node = may_expand ? ctx.producer(value) : std::nullopt;
    if (const std::optional<Factors> inner = node ? direct_factors(*node) : std::nullopt) {
      result.coefficient *= inner->coefficient;
      pending.values.insert(pending.values.end(), inner->values.begin(), inner->values.end());
      ++expansions;
    } else {
      result.values.push_back(value);
    }
  }
  return result;
}

}  // namespace

std::optional<double> constant_number(Value value) {
  if (!value.is_constant() || !kFloats.contains(value.dtype()) || !value.shape().count().is(1)) {
    return std::nullopt;
  }
  return value.read().item<double>();
}

Factors factors_of(const RewriteContext& ctx, Value value) {
  return expand(ctx, {.values = {value}});
}

std::optional<Factors> factors_of(const RewriteContext& ctx, const Node& node) {
  const std::optional<Factors> direct = direct_factors(node);
  return direct ? std::optional(expand(ctx, *direct)) : std::nullopt;
}

std::optional<Shifted> as_shifted(const RewriteContext& ctx, Value sum) {
  if (const std::optional<Node> add = ctx.sole_producer(sum, "add")) {
    for (const int side : {0, 1}) {
      if (const std::optional<double> number = constant_number(add->input(1 - side))) {
        return Shifted{.value = add->input(side), .number = *number};
      }
    }
  }
  return std::nullopt;
}

bool have_same_type(Value left, Value right) {
  return left.dtype() == right.dtype() && surely_equal(left.shape(), right.shape());
}

}  // namespace tenon::nn
