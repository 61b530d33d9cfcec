#include <array>
#include <tenon/plugin.hpp>

#include "functions_source.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

struct Body {
  const char* op;
  const char* expression;
  DTypeSet dtypes = kAllDTypes;
  int revision = 0;
};

constexpr auto kBodies = std::to_array<Body>({
    {"add", "wrapping(x) + wrapping(y)"},
    {"subtract", "wrapping(x) - wrapping(y)"},
    {"multiply", "wrapping(x) * wrapping(y)"},
    {"square", "wrapping(x) * wrapping(x)"},
    {"negative", "-wrapping(x)"},
    {"abs", "magnitude(x)"},
    {"sign", "signum(x)"},

    {"divide", "x / y"},
    {"reciprocal", "1 / x"},
    {"floor_divide", "floored_quotient(x, y)"},
    {"remainder", "floored_remainder(x, y)"},
    {"fmod", "truncated_remainder(x, y)"},
    {"power", "pow(x, y)", kFloats},
    {"power", "integer_power(x, y)", kIntegers},

    {"maximum", "greater_of(x, y)"},
    {"minimum", "lesser_of(x, y)"},
    {"clip", "lesser_of(greater_of(x, low), high)"},

    {"floor", "floor(x)", kFloats},
    {"ceil", "ceil(x)", kFloats},
    {"round", "rint(x)", kFloats},
    {"floor", "x", kIntegers},
    {"ceil", "x", kIntegers},
    {"round", "x", kIntegers},

    {"sqrt", "sqrt(x)"},
    {"exp", "exp(x)"},
    {"log", "log(x)"},
    {"expm1", "expm1(x)"},
    {"log1p", "log1p(x)"},
    {"tanh", "tanh(x)"},
    {"erf", "erf(x)"},
    {"sin", "sin(x)"},
    {"cos", "cos(x)"},
    {"tan", "tan(x)"},
    {"arcsin", "asin(x)"},
    {"arccos", "acos(x)"},
    {"arctan", "atan(x)"},
    {"sinh", "sinh(x)"},
    {"cosh", "cosh(x)"},
    {"arcsinh", "asinh(x)"},
    {"arccosh", "acosh(x)"},
    {"arctanh", "atanh(x)"},

    {"relu", "is_negative(x) ? T(0) : x"},
    {"sigmoid", "logistic(x)"},
    {"gelu", "gelu(x, approximate, strict)", kAllDTypes, 1},
    {"softplus", "greater_of(x, T(0)) + log1p(exp(-magnitude(x)))"},

    {"equal", "x == y"},
    {"not_equal", "x != y"},
    {"less", "x < y"},
    {"less_equal", "x <= y"},
    {"greater", "x > y"},
    {"greater_equal", "x >= y"},
    {"isnan", "is_nan(x)"},
    {"isinf", "magnitude(x) == highest<T>()"},

    {"logical_and", "x && y"},
    {"logical_or", "x || y"},
    {"logical_xor", "x != y"},
    {"logical_not", "!x"},

    {"bitwise_and", "x & y"},
    {"bitwise_or", "x | y"},
    {"bitwise_xor", "x ^ y"},
    {"bitwise_not", "~x"},
    {"left_shift", "keeps_a_bit(y) ? wrapping(x) << y : 0"},
    {"right_shift", "keeps_a_bit(y) ? T(x >> y) : T(is_negative(x) ? -1 : 0)"},

    {"where", "condition ? x : y"},
    {"cast", "x"},
});

}  // namespace

TENON_REGISTER(plugin) {
  for (const Body& body : kBodies) {
    plugin.body(
        body.op, "cuda", body.expression,
        {.dtypes = body.dtypes, .preamble = cuda::sources::functions, .revision = body.revision});
  }
}

}  // namespace tenon::elementwise
