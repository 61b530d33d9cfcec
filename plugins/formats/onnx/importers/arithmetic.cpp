// Elementwise arithmetic, comparisons and logic.

#include <cmath>
#include <numerics/scaling.hpp>
#include <optional>
#include <string_view>
#include <utility>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

using Renaming = std::pair<const char*, const char*>;

constexpr Renaming kUnaryOperators[] = {
    {"Abs", "abs"},         {"Acos", "arccos"},   {"Acosh", "arccosh"},
    {"Asin", "arcsin"},     {"Asinh", "arcsinh"}, {"Atan", "arctan"},
    {"Atanh", "arctanh"},   {"Ceil", "ceil"},     {"BitwiseNot", "bitwise_not"},
    {"Cos", "cos"},         {"Cosh", "cosh"},     {"Exp", "exp"},
    {"Floor", "floor"},     {"IsNaN", "isnan"},   {"Log", "log"},
    {"Neg", "negative"},    {"Round", "round"},   {"Reciprocal", "reciprocal"},
    {"Not", "logical_not"}, {"Sign", "sign"},     {"Sin", "sin"},
    {"Sinh", "sinh"},       {"Sqrt", "sqrt"},     {"Tan", "tan"},
    {"Tanh", "tanh"}};

constexpr Renaming kBinaryOperators[] = {{"Add", "add"},
                                         {"And", "logical_and"},
                                         {"BitwiseAnd", "bitwise_and"},
                                         {"BitwiseOr", "bitwise_or"},
                                         {"BitwiseXor", "bitwise_xor"},
                                         {"Equal", "equal"},
                                         {"Greater", "greater"},
                                         {"GreaterOrEqual", "greater_equal"},
                                         {"Less", "less"},
                                         {"LessOrEqual", "less_equal"},
                                         {"Mul", "multiply"},
                                         {"Or", "logical_or"},
                                         {"Sub", "subtract"},
                                         {"Xor", "logical_xor"}};

/// Up to opset 6, a node could name the axis at which its second operand broadcasts.
Value second_operand(const ImportNode& node) {
  const bool is_placed = node.attr<bool>("broadcast") && node.has_attr("axis");
  return is_placed ? aligned(node, node.input(1), node.input(0), node.attr<int64_t>("axis"))
                   : node.input(1);
}

/// Integers round toward zero, so the part that would be rounded is taken off first.
void import_div(const ImportNode& node) {
  const Value x = node.input(0);
  const Value y = second_operand(node);
  if (kFloats.contains(node.dtype())) {
    node.emit("divide", {x, y});
  } else {
    node.emit("floor_divide", {node.call("subtract", {x, node.call("fmod", {x, y})}), y});
  }
}

void import_mod(const ImportNode& node) {
  node.emit(node.attr<bool>("fmod") ? "fmod" : "remainder", node.inputs());
}

/// Whether every float dtype surely holds an exponent exactly.
bool is_plain_exponent(Value exponent) {
  const std::optional<TensorView> known =
      exponent.is_constant() ? exponent.try_read() : std::nullopt;
  if (!known || known->count() != 1) {
    return false;
  }
  const double quarters = 4 * known->item<double>(0);
  return std::abs(quarters) <= 256 && quarters == std::round(quarters);
}

/// No float holds every 64-bit integer, so such an exponent goes in two parts of one sign.
Value power_in_parts(const ImportNode& node, Value exponent) {
  constexpr double kSplit = 0x1p11;
  const Value base = node.cast(node.input(0), DType::float64);
  const auto power = [&](Value part) {
    return node.call("power", {base, node.cast(part, DType::float64)});
  };
  const Value low = node.call("fmod", {exponent, numerics::number_like(exponent, kSplit)});
  return power(exponent - low) * power(low);
}

/// The result has the dtype of the base. A power magnifies any rounding of its exponent, so it is
/// computed in a dtype that holds both.
void import_pow(const ImportNode& node) {
  const Value exponent = second_operand(node);
  const bool has_real_exponent = kFloats.contains(exponent.dtype());
  const bool has_long_exponent =
      exponent.dtype() == DType::int64 || exponent.dtype() == DType::uint64;
  if (kFloats.contains(node.dtype()) && has_long_exponent && !is_plain_exponent(exponent)) {
    emit_rounded(node, power_in_parts(node, exponent));
    return;
  }

  DType dtype = has_real_exponent ? DType::float64 : node.dtype();
  if (kFloats.contains(node.dtype()) && !is_plain_exponent(exponent)) {
    dtype = has_real_exponent ? promote(node.dtype(), exponent.dtype()) : DType::float64;
  } else if (kFloats.contains(node.dtype())) {
    dtype = node.dtype();
  }

  const Values operands = {node.cast(node.input(0), dtype), node.cast(exponent, dtype)};
  if (dtype == node.dtype()) {
    node.emit("power", operands);
  } else {
    emit_rounded(node, node.call("power", operands));
  }
}

void import_bit_shift(const ImportNode& node) {
  const auto direction = node.attr<std::string_view>("direction");
  require(direction == "LEFT" || direction == "RIGHT", "'direction' must be LEFT or RIGHT, not '",
          direction, "'");
  node.emit(direction == "LEFT" ? "left_shift" : "right_shift", node.inputs());
}

/// Combines the first `count` inputs with a binary operator.
Value combine_inputs(const ImportNode& node, const char* op, size_t count) {
  Value result = node.input(0);
  for (size_t index = 1; index < count; ++index) {
    result = node.call(op, {result, node.input(index)});
  }
  return result;
}

Importer variadic(const char* op) {
  return [op](const ImportNode& node) {
    const size_t last = node.inputs().size() - 1;
    if (last == 0) {
      node.set_output(0, node.input(0));
    } else {
      node.emit(op, {combine_inputs(node, op, last), node.input(last)});
    }
  };
}

void import_sum(const ImportNode& node) {
  if (node.inputs().size() <= 2) {
    variadic("add")(node);
  } else {
    emit_rounded(node, numerics::sum_of(node.inputs()));
  }
}

void import_mean(const ImportNode& node) {
  emit_rounded(node, numerics::sum_of(node.inputs(), static_cast<double>(node.inputs().size())));
}

void import_clip_with_attributes(const ImportNode& node) {
  node.emit("clip", {node.input(0), node.number(node.attr<double>("min")),
                     node.number(node.attr<double>("max"))});
}

void import_clip(const ImportNode& node) {
  const auto bound = [&](size_t index, Extreme absent) {
    return node.input(index) ? as_scalar(node, node.input(index))
                             : extreme_of(node, node.dtype(), absent);
  };
  node.emit("clip", {node.input(0), bound(1, Extreme::lowest), bound(2, Extreme::highest)});
}

void import_is_inf(const ImportNode& node) {
  const bool positive = node.attr<bool>("detect_positive");
  const bool negative = node.attr<bool>("detect_negative");
  if (positive && negative) {
    node.emit("isinf", node.inputs());
  } else if (positive || negative) {
    const Extreme wanted = positive ? Extreme::highest : Extreme::lowest;
    node.emit("equal", {node.input(0), extreme_of(node, node.dtype(), wanted)});
  } else {
    node.emit("zeros_like", node.inputs(), {{"dtype", DType::boolean}});
  }
}

void import_cast(const ImportNode& node) {
  node.emit("cast", node.inputs(), {{"dtype", node.attr<DType>("to")}});
}

void import_cast_like(const ImportNode& node) {
  node.emit("cast", {node.input(0)}, {{"dtype", node.input(1).dtype()}});
}

void import_bit_cast(const ImportNode& node) {
  node.emit("bit_cast", node.inputs(), {{"dtype", node.attr<DType>("to")}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers& importers = Importers::of(plugin);
  for (const auto& [op_type, op] : kUnaryOperators) {
    importers.add(op_type, same_as(op));
  }
  for (const auto& [op_type, op] : kBinaryOperators) {
    importers.add(op_type, [op](const ImportNode& node) {
      node.emit(op, {node.input(0), second_operand(node)});
    });
  }

  importers.add("BitCast", import_bit_cast)
      .add("BitShift", import_bit_shift)
      .add("Cast", import_cast)
      .add("CastLike", import_cast_like)
      .add("Clip", import_clip_with_attributes)
      .add("Clip", import_clip, 11)
      .add("Div", import_div)
      .add("Erf", [](const ImportNode& node) { emit_narrowed(node, "erf", node.inputs()); })
      .add("IsInf", import_is_inf)
      .add("Max", variadic("maximum"))
      .add("Mean", import_mean)
      .add("Min", variadic("minimum"))
      .add("Mod", import_mod)
      .add("Pow", import_pow)
      .add("Sum", import_sum)
      .add("Where", same_as("where"));
}

}  // namespace tenon::onnx_format
