#include <cmath>
#include <limits>

#include "cases/case.hpp"

namespace tenon::test {
namespace {

using enum Case::View;

Tensor list(const Shape& shape, const std::vector<int64_t>& elements) {
  return strict_runtime().tensor(std::span(elements), shape);
}

/// The elements at which operators tend to go wrong. For integers, the infinities saturate.
Tensor awkward(const Shape& shape, DType dtype) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const std::vector<double> elements = {0,   -0.0, 1, -1, 2,         -2,         0.5, -0.5,
                                        2.5, -3.5, 7, -7, kInfinity, -kInfinity, NAN, 20};
  return run_op("cast", {strict_runtime().tensor(std::span(elements), shape)}, {{"dtype", dtype}});
}

/// Past the length from which CUB takes a lane.
constexpr int64_t kVeryLong = (int64_t{1} << 19) + 3;

Cases elementwise_cases(DType dtype) {
  const Tensor column = awkward({16, 1}, dtype);
  const Tensor row = awkward({16}, dtype);

  std::vector<std::string> unary = {
      "reciprocal", "sqrt", "exp",   "log",     "tanh",        "erf",    "sin",    "cos",
      "sigmoid",    "gelu", "isnan", "isinf",   "logical_not", "tan",    "arcsin", "arccos",
      "arctan",     "sinh", "cosh",  "arcsinh", "arccosh",     "arctanh"};
  std::vector<std::string> binary = {
      "add",     "multiply",   "divide",        "floor_divide", "remainder",  "fmod",
      "power",   "maximum",    "minimum",       "equal",        "not_equal",  "less",
      "greater", "less_equal", "greater_equal", "logical_and",  "logical_or", "logical_xor"};
  if (dtype != DType::boolean) {
    unary.insert(unary.end(),
                 {"square", "negative", "abs", "sign", "floor", "ceil", "round", "relu"});
    binary.emplace_back("subtract");
  }
  if (sdk::kIntegers.contains(dtype)) {
    unary.emplace_back("bitwise_not");
    binary.insert(binary.end(),
                  {"bitwise_and", "bitwise_or", "bitwise_xor", "left_shift", "right_shift"});
  }

  Cases cases = {{"gelu", {row}, {{"approximate", true}}},
                 {"acme.leaky", {row}, {{"slope", 0.25}}},
                 {"clip", {awkward({16, 1, 1}, dtype), column, row}},
                 {"where", {sample({16, 16}, DType::boolean), column, row}}};
  for (const std::string& op : unary) {
    cases.push_back({op, {row}});
  }
  for (const std::string& op : binary) {
    cases.push_back({op, {column, row}});
  }
  for (Case& added : cases) {
    added.rounds = true;
  }

  for (const DType target : sdk::kDTypes) {
    cases.push_back({"cast", {row}, {{"dtype", target}}});
    if (element_bytes(target) == element_bytes(dtype)) {
      cases.push_back({"bit_cast", {row}, {{"dtype", target}}});
    }
  }
  const Tensor matrix = sample({160, 128}, dtype);
  cases.insert(
      cases.end(),
      {{"add", {sample({}, dtype), sample({}, dtype, 1)}},
       {"add", {matrix, sample({128}, dtype, 1)}},
       {"less", {matrix, sample({160, 1}, dtype, 1)}},
       {"add", {sample({160, 144}, dtype, 1), matrix}, {}, misaligned},
       {"add", {sample({128, 160}, dtype, 1), matrix}, {}, transposed},
       {"add", {sample({(1 << 20) + 3}, dtype), sample({}, dtype, 1)}},
       {"add", {sample({2, 1, 2, 1, 2, 1, 2, 1}, dtype), sample({2, 1, 2, 1, 2, 1, 2}, dtype)}}});
  return cases;
}

Cases creation_cases(DType dtype) {
  const Tensor like = sample({3, 5}, dtype);
  Cases cases = {{"full", {list({2}, {3, 5}), sample({}, dtype)}},
                 {"full", {list({2}, {300, 128}), sample({}, dtype)}},
                 {"zeros", {list({2}, {300, 7})}, {{"dtype", dtype}}},
                 {"ones", {list({2}, {300, 7})}, {{"dtype", dtype}}},
                 {"zeros_like", {like}},
                 {"ones_like", {like}}};
  if (dtype != DType::boolean) {
    const auto number = [dtype](double value) {
      return run_op("cast", {strict_runtime().tensor(value)}, {{"dtype", dtype}});
    };
    cases.push_back({"arange", {number(-3.3), number(100), number(1.1)}});
  }
  return cases;
}

Cases layout_cases(DType dtype) {
  const Tensor x = sample({3, 4, 5}, dtype);
  const Tensor widths = list({6}, {0, 9, 2, 4, 1, 11});
  Cases cases = {
      {"concat", {x, sample({3, 0, 5}, dtype), sample({3, 2, 5}, dtype, 1)}, {{"axis", -2}}},
      {"concat", {sample({160, 128}, dtype), sample({160, 256}, dtype, 1)}, {{"axis", 1}}},
      {"stack", {sample({}, dtype), sample({}, dtype, 5)}},
      {"stack", {x, sample({3, 4, 5}, dtype, 1)}, {{"axis", -1}}, reversed},
      {"stack", {sample({132, 3, 200}, dtype)}, {}, transposed},
      {"stack", {sample({67, 131}, dtype)}, {}, transposed},
      {"tile", {x, list({3}, {2, 1, 3})}, {}, transposed},
      {"tile", {x, list({1}, {2})}},
      {"tile", {x, list({5}, {2, 3, 1, 2, 1})}, {}, transposed},
      {"slice_update",
       {x, sample({3, 4, 2}, dtype, 1), list({1}, {-1}), list({1}, {0}), list({1}, {2}),
        list({1}, {-2})}},
      {"pad", {x, widths}},
      {"pad", {sample({3, 0, 5}, dtype), widths, sample({}, dtype, 1)}},
      {"pad", {x, widths, sample({}, dtype, 1)}, {}, transposed}};
  for (const char* mode : {"edge", "reflect", "wrap"}) {
    cases.push_back({"pad", {x, widths}, {{"mode", mode}}, reversed});
    cases.push_back({"pad", {sample({1, 2, 1}, dtype), widths}, {{"mode", mode}}});
  }
  return cases;
}

Cases reduce_cases(DType dtype) {
  const Tensor small = sample({3, 4, 5}, dtype);
  const Tensor empty = sample({3, 0}, dtype);
  const Tensor tall = sample({2100, 48}, dtype);
  const Tensor wide = sample({3, 40000}, dtype);
  const Tensor odd = awkward({4, 4}, dtype);

  Cases cases = {{"sum", {sample({}, dtype)}},
                 {"sum", {empty}, {{"axes", {1}}}},
                 {"mean", {empty}, {{"axes", {1}}}},
                 {"max", {empty, list({1}, {1}), sample({}, dtype)}},
                 {"min", {small, list({1}, {1}), sample({}, dtype)}},
                 {"sum", {small}, {{"axes", {0, 2}}, {"keepdims", true}}},
                 {"sum", {sample({20, 32, 48}, dtype)}, {{"axes", {0, 2}}}},
                 {"sum", {sample({20, 32, 48}, dtype)}, {{"axes", {1}}}},
                 {"sum", {tall}, {{"axes", {0}}}, misaligned},
                 {"sum", {tall}, {{"axes", {1}}}, misaligned},
                 {"sum", {tall}, {{"axes", {0}}}, transposed},
                 {"sum", {wide}},
                 {"argmax", {wide}, {}, transposed},
                 {"mean", {wide}, {{"axes", {1}}}, plain, true},
                 {"prod", {small}, {{"axes", {1}}}, plain, true},
                 {"any", {small}, {{"axes", {0}}}},
                 {"all", {small}, {{"axes", {0}}}},
                 {"cumsum", {small}, {{"axis", 1}}},
                 {"cumsum", {sample({9000, 3}, dtype)}},
                 {"cumsum", {sample({kVeryLong}, dtype)}},
                 {"cumsum", {sample({1, kVeryLong + 16}, dtype)}, {{"axis", 1}}, misaligned}};
  if (sdk::kFloats.contains(dtype)) {
    // float64 has no wider type to be totalled in. Its third total fits, though the second does
    // not.
    cases.push_back({"cumsum", {strict_runtime().tensor({0x1p1023, 0x1p1023, -0x1p1023})}});
  }
  for (const int64_t axis : {0, 1}) {
    cases.insert(cases.end(),
                 {{"max", {odd}, {{"axes", {axis}}}}, {"argmin", {odd}, {{"axis", axis}}}});
    for (const Tensor& x : {tall, wide}) {
      cases.insert(cases.end(), {{"sum", {x}, {{"axes", {axis}}}},
                                 {"argmax", {x}, {{"axis", axis}}},
                                 {"cumsum", {x}, {{"axis", axis}}}});
    }
  }
  return cases;
}

Cases index_cases(DType dtype) {
  const Tensor x = sample({4, 5, 6}, dtype);
  const Tensor table = sample({70, 256}, dtype);
  const Tensor many = sample({10, 30}, DType::int32);
  const Tensor few = list({2, 2}, {3, -4, 0, 3});

  Cases cases = {{"take", {x, few}, {{"axis", 1}}},
                 {"take", {x, list({}, {-1})}, {{"axis", -1}}, transposed},
                 {"take", {table, many}},
                 {"take", {table, many}, {}, misaligned},
                 {"take", {table, many}, {{"axis", 1}}},
                 {"take_along_axis", {x, list({4, 1, 1}, {5, 0, -2, 1})}, {}, reversed},
                 {"gather_nd", {x, few}},
                 {"gather_nd", {x, list({4, 1}, {4, 0, -2, 1})}, {{"batch_axes", 1}}},
                 {"gather_nd", {x, list({3, 0}, {})}},
                 {"nonzero", {sample({}, dtype)}},
                 {"nonzero", {awkward({2, 2, 4}, dtype)}},
                 {"nonzero", {table}}};
  if (dtype != DType::boolean) {
    cases.insert(cases.end(),
                 {{"scatter_add", {x, few, sample({4, 2, 2, 6}, dtype, 1)}, {{"axis", 1}}},
                  {"scatter_add", {table, many, sample({10, 30, 256}, dtype, 1)}},
                  {"scatter_add", {x, list({0}, {}), sample({0, 5, 6}, dtype)}}});
  }
  return cases;
}

/// Draws are the same on every device, to the last bit.
Cases random_cases(DType dtype) {
  const Tensors inputs = {list({2}, {33, 101}), list({}, {-7}), list({}, {int64_t{1} << 40})};
  if (!sdk::kFloats.contains(dtype)) {
    return {{"random_integers",
             {inputs[0], sample({}, DType::int32), inputs[2]},
             {{"low", -5}, {"high", 1000}}}};
  }

  const DType drawn = sdk::promote(dtype, DType::float32);
  return {{"random_uniform", inputs, {{"low", -0.3}, {"high", 1.7}, {"dtype", drawn}}},
          {"random_normal", inputs, {{"mean", 0.3}, {"deviation", 1.7}, {"dtype", drawn}}},
          {"dropout", {sample({33, 101}, dtype), inputs[1], inputs[2]}}};
}

Cases sort_cases(DType dtype) {
  const Tensor long_lanes = sample({3, 11000}, dtype);
  Cases cases = {{"sort", {sample({1}, dtype)}},
                 {"sort", {sample({700, 5, 3}, dtype)}, {{"axis", 1}}},
                 {"argsort", {awkward({16}, dtype)}},
                 {"argsort", {awkward({16}, dtype)}, {{"descending", true}}},
                 {"argsort", {long_lanes}, {{"axis", 0}}, transposed}};
  for (const int64_t k : {1, 50, 2048, 5000}) {
    cases.push_back({"topk", {long_lanes, list({}, {k})}, {{"largest", k != 50}}});
  }

  const Tensor odd = run_op("tile", {awkward({16}, dtype), list({1}, {(kVeryLong / 16) + 1})});
  const Tensor very_long_lanes = sample({2, kVeryLong, 2}, dtype);
  cases.insert(cases.end(),
               {{"argsort", {odd}},
                {"argsort", {odd}, {{"descending", true}}},
                {"sort", {sample({kVeryLong + 16}, dtype)}, {}, misaligned},
                {"topk", {very_long_lanes, list({}, {kVeryLong - 2})}, {{"axis", 1}}}});
  return cases;
}

}  // namespace

std::vector<Family> families() {
  return {{"creation", creation_cases}, {"elementwise", elementwise_cases},
          {"index", index_cases},       {"layout", layout_cases},
          {"random", random_cases},     {"reduce", reduce_cases},
          {"sort", sort_cases},         {"decoder", decoder_cases}};
}

}  // namespace tenon::test
