// Elementwise operators and activations.

#include <array>
#include <cmath>
#include <numeric>
#include <numerics/precision.hpp>
#include <numerics/scaling.hpp>

#include "import/importer.hpp"

namespace tenon::mxnet {
namespace {

using numerics::number_like;

/// One operation, and the names of its forms: on one shape, broadcasting, with a number after the
/// tensor, and with one before it.
struct Binary {
  const char* op;
  std::string_view same_shape;
  std::string_view broadcasting;
  std::string_view number_after;
  std::string_view number_before = {};
};

constexpr std::array<Binary, 17> kBinaries = {{
    {"add", "elemwise_add _Plus _plus _add _grad_add", "broadcast_add broadcast_plus _npi_add",
     "_plus_scalar _PlusScalar _npi_add_scalar"},
    {"subtract", "elemwise_sub _Minus _minus _sub", "broadcast_sub broadcast_minus _npi_subtract",
     "_minus_scalar _MinusScalar _npi_subtract_scalar",
     "_rminus_scalar _RMinusScalar _npi_rsubtract_scalar"},
    {"multiply", "elemwise_mul _Mul _mul", "broadcast_mul _npi_multiply",
     "_mul_scalar _MulScalar _npi_multiply_scalar"},
    {"divide", "elemwise_div _Div _div", "broadcast_div", "_div_scalar _DivScalar",
     "_rdiv_scalar _RDivScalar"},
    {"remainder", "_mod _Mod", "broadcast_mod", "_mod_scalar _ModScalar",
     "_rmod_scalar _RModScalar"},
    {"power", "_power _Power", "broadcast_power", "_power_scalar _PowerScalar",
     "_rpower_scalar _RPowerScalar"},
    {"maximum", "_maximum _Maximum", "broadcast_maximum", "_maximum_scalar _MaximumScalar"},
    {"minimum", "_minimum _Minimum", "broadcast_minimum", "_minimum_scalar _MinimumScalar"},
    {"equal", "_equal", "broadcast_equal", "_equal_scalar"},
    {"not_equal", "_not_equal", "broadcast_not_equal", "_not_equal_scalar"},
    {"greater", "_greater", "broadcast_greater", "_greater_scalar"},
    {"greater_equal", "_greater_equal", "broadcast_greater_equal", "_greater_equal_scalar"},
    {"less", "_lesser", "broadcast_lesser", "_lesser_scalar"},
    {"less_equal", "_lesser_equal", "broadcast_lesser_equal", "_lesser_equal_scalar"},
    {"logical_and", "_logical_and", "broadcast_logical_and", "_logical_and_scalar"},
    {"logical_or", "_logical_or", "broadcast_logical_or", "_logical_or_scalar"},
    {"logical_xor", "_logical_xor", "broadcast_logical_xor", "_logical_xor_scalar"},
}};

constexpr std::array kSameNamed = {
    "abs",  "ceil",    "cos",  "erf", "exp",  "floor",  "log",  "negative",   "reciprocal",
    "relu", "sigmoid", "sign", "sin", "sqrt", "square", "tanh", "zeros_like", "ones_like"};

Value as_flags(const ImportNode& node, Value value) {
  return node.step("cast", {value}, {{"dtype", DType::boolean}});
}

bool compares(std::string_view op) {
  return op.ends_with("equal") || op == "greater" || op == "less";
}

/// MXNet gives every result, a comparison's too, the dtype of its input.
Values give_binary(const ImportNode& node, std::string_view op, Value left, Value right) {
  if (op.starts_with("logical")) {
    return node.give_as_input(std::string(op), {as_flags(node, left), as_flags(node, right)});
  }
  return compares(op) || !kFloats.contains(left.dtype())
             ? node.give_as_input(std::string(op), {left, right})
             : node.give_narrowed(std::string(op), {left, right});
}

/// A 16-bit float may not hold a factor whose product it holds. A comparison is with the number as
/// the tensor would hold it.
Value given_number(ImportNode& node, std::string_view op) {
  node.ignore({"is_int"});
  const DType dtype = node.input(0).dtype();
  return node.scalar(node.real("scalar"),
                     kHalves.contains(dtype) && !compares(op) ? DType::float32 : dtype);
}

void add_binary(Catalog& catalog, const Binary& binary) {
  const char* op = binary.op;
  catalog.add(binary.same_shape, [op](ImportNode& node) {
    return give_binary(node, op, node.step("mxnet.match", {node.input(0), node.input(1)}),
                       node.input(1));
  });
  catalog.add(binary.broadcasting, [op](ImportNode& node) {
    return give_binary(node, op, node.input(0), node.input(1));
  });
  catalog.add(binary.number_after, [op](ImportNode& node) {
    return give_binary(node, op, node.input(0), given_number(node, op));
  });
  catalog.add(binary.number_before, [op](ImportNode& node) {
    return give_binary(node, op, given_number(node, op), node.input(0));
  });
}

Values import_activation(ImportNode& node, std::string_view type) {
  if (type != "softsign") {
    return node.give(type == "softrelu" ? "softplus" : std::string(type), {node.input(0)});
  }
  const Value x = kFloats.contains(node.input(0).dtype()) ? numerics::bounded(node.wide_input())
                                                          : node.input(0);
  return node.give_narrowed("divide", {x, 1 + node.step("abs", {x})});
}

Values import_leaky_relu(ImportNode& node) {
  constexpr double kSeluAlpha = 1.6732632423543772;
  constexpr double kSeluScale = 1.0507009873554805;

  const std::string_view type =
      node.choice("act_type", {"leaky", "prelu", "rrelu", "elu", "selu", "gelu"});
  const double slope = node.real("slope", 0.25);
  const double mean_slope = (node.real("lower_bound", 0.125) + node.real("upper_bound", 0.334)) / 2;
  if (type == "gelu") {
    return node.give("gelu", {node.input(0)});
  }

  const Value x = node.wide_input();
  Value below;
  if (type == "prelu") {
    below = x * node.step("mxnet.per_channel", {x, node.input(1)}, {{"may_be_shared", true}});
  } else if (type == "elu" || type == "selu") {
    // The side that is not taken might overflow and spoil a gradient, so it gets 0.
    below = node.step("expm1", {numerics::clipped(x, -INFINITY, 0)}) *
            (type == "elu" ? slope : kSeluAlpha * kSeluScale);
  } else {
    below = x * (type == "leaky" ? slope : mean_slope);
  }
  return node.give_narrowed("where", {node.step("greater", {x, number_like(x, 0)}),
                                      type == "selu" ? x * kSeluScale : x, below});
}

void add_roundings(Catalog& catalog) {
  catalog.add("round", [](ImportNode& node) {
    const Value size = node.step("abs", {node.input(0)});
    const Value whole = node.step("floor", {size});
    const Value rises = node.step("greater_equal", {size - whole, node.number(0.5)});
    return node.give("multiply", {node.step("sign", {node.input(0)}), whole + rises});
  });
  catalog.add("rint", [](ImportNode& node) {
    const Value whole = node.step("floor", {node.input(0)});
    return node.give("add",
                     {whole, node.step("greater", {node.input(0), whole + node.number(0.5)})});
  });
  catalog.add("fix trunc", [](ImportNode& node) {
    const Value x = node.input(0);
    return node.give("multiply",
                     {node.step("sign", {x}), node.step("floor", {node.step("abs", {x})})});
  });
}

Values import_sum_of_all(ImportNode& node) {
  node.ignore({"num_args"});
  Values terms = {node.input(0)};
  for (size_t next = 1; next < node.inputs.size(); ++next) {
    terms.push_back(node.step("mxnet.match", {node.input(next), terms[0]}));
  }
  if (terms.size() > 2 && kFloats.contains(terms[0].dtype())) {
    return node.give_rounded(numerics::sum_of(terms));
  }

  return terms.size() == 1
             ? terms
             : node.give("add", {std::accumulate(terms.begin() + 1, terms.end() - 1, terms[0]),
                                 terms.back()});
}

}  // namespace

void add_arithmetic_importers(Catalog& catalog) {
  for (const Binary& binary : kBinaries) {
    add_binary(catalog, binary);
  }
  for (const char* op : kSameNamed) {
    catalog.add(op, [op](ImportNode& node) { return node.give(op, {node.input(0)}); });
  }
  add_roundings(catalog);

  catalog.add("Activation", [](ImportNode& node) {
    return import_activation(
        node, node.choice("act_type", {"relu", "sigmoid", "tanh", "softrelu", "softsign"}));
  });
  catalog.add("softsign", [](ImportNode& node) { return import_activation(node, "softsign"); });
  catalog.add("LeakyReLU", import_leaky_relu);
  catalog.add("add_n ElementWiseSum", import_sum_of_all);
  catalog.add("rsqrt", [](ImportNode& node) {
    return node.give_narrowed("reciprocal", {node.step("sqrt", {node.wide_input()})});
  });
  catalog.add("logical_not", [](ImportNode& node) {
    return node.give_as_input("logical_not", {as_flags(node, node.input(0))});
  });
  catalog.add("hard_sigmoid", [](ImportNode& node) {
    const Value line = (node.wide_input() * node.real("alpha", 0.2)) + node.real("beta", 0.5);
    return node.give_narrowed("clip", {line, number_like(line, 0), number_like(line, 1)});
  });
  catalog.add("clip", [](ImportNode& node) {
    return node.give(
        "clip", {node.input(0), node.number(node.real("a_min")), node.number(node.real("a_max"))});
  });
  catalog.add("Cast cast amp_cast", [](ImportNode& node) {
    return node.give("cast", {node.input(0)}, {{"dtype", node.dtype("dtype", DType::unknown)}});
  });
  catalog.add("where", [](ImportNode& node) {
    return node.give("mxnet.where", {node.input(0), node.input(1), node.input(2)});
  });
  catalog.add("_npi_true_divide",
              [](ImportNode& node) { return node.give("divide", {node.input(0), node.input(1)}); });
}

}  // namespace tenon::mxnet
