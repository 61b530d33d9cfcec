#include <algorithm>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "convert.hpp"
#include "vector_bodies.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vector_bodies_simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "functions-inl.hpp"
#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::elementwise::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

/// Stores a vector as floats, or a mask as bools, from the element `index` on.
template <typename Tag, typename Result>
HWY_INLINE void store(Tag tag, Result result, void* output, int64_t index) {
  if constexpr (std::is_same_v<Result, hn::Mask<Tag>>) {
    const hn::RebindToSigned<Tag> words;
    const hn::Rebind<int8_t, Tag> bytes;
    const auto flags = hn::IfThenElseZero(hn::RebindMask(words, result), hn::Set(words, 1));
    hn::StoreU(hn::DemoteTo(bytes, flags), bytes, static_cast<int8_t*>(output) + index);
  } else {
    hn::StoreU(result, tag, static_cast<float*>(output) + index);
  }
}

/// The last few elements take the same steps one lane at a time, so that a result does not depend
/// on its place. That is also much quicker for a scalar than a masked store.
template <typename Function, typename... Inputs>
HWY_INLINE void map_floats(const TenonBlock& block, Inputs... inputs) {
  const hn::ScalableTag<float> whole;
  const hn::CappedTag<float, 1> single;
  const auto lanes = static_cast<int64_t>(hn::Lanes(whole));
  const int64_t count = block.count;
  void* output = block.output;

  int64_t index = 0;
  for (; index + lanes <= count; index += lanes) {
    store(whole, Function()(whole, hn::LoadU(whole, inputs + index)...), output, index);
  }
  for (; index < count; ++index) {
    store(single, Function()(single, hn::LoadU(single, inputs + index)...), output, index);
  }
}

/// The body that applies `Function` to a tag and to vectors of the first `kInputs` inputs.
template <int kInputs, typename Function>
HWY_FLATTEN void body(const TenonBlock* block) {
  const auto* const* inputs = reinterpret_cast<const float* const*>(block->inputs);
  if (block->input_dtypes[0] != TENON_FLOAT32) [[unlikely]] {
    run_in_float32(*block, &body<kInputs, Function>);
  } else if constexpr (kInputs == 1) {
    map_floats<Function>(*block, inputs[0]);
  } else if constexpr (kInputs == 2) {
    map_floats<Function>(*block, inputs[0], inputs[1]);
  } else {
    map_floats<Function>(*block, inputs[0], inputs[1], inputs[2]);
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are whole expressions.

// Bodies from an expression over `tag`, `x`, `y` and `z`. Each lambda has to name its target.
#define TENON_UNARY(...) \
  &body<1, decltype([]([[maybe_unused]] auto tag, auto x) HWY_ATTR { return __VA_ARGS__; })>
#define TENON_BINARY(...) \
  &body<2, decltype([]([[maybe_unused]] auto tag, auto x, auto y) HWY_ATTR { return __VA_ARGS__; })>
#define TENON_TERNARY(...) \
  &body<3, decltype([](auto /*tag*/, auto x, auto y, auto z) HWY_ATTR { return __VA_ARGS__; })>

// NOLINTEND(bugprone-macro-parentheses)

template <typename Vector>
HWY_INLINE Vector maximum(Vector x, Vector y) {
  return hn::IfThenElse(hn::Or(hn::Gt(x, y), hn::IsNaN(x)), x, y);
}

template <typename Vector>
HWY_INLINE Vector minimum(Vector x, Vector y) {
  return hn::IfThenElse(hn::Or(hn::Lt(x, y), hn::IsNaN(x)), x, y);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector sign(Tag tag, Vector x) {
  const Vector magnitude = hn::Abs(x);
  return hn::IfThenElse(hn::Gt(magnitude, hn::Zero(tag)), hn::CopySignToAbs(hn::Set(tag, 1.0F), x),
                        magnitude);
}

void gelu(const TenonBlock* block) {
  const bool approximate = block->attributes[0]->integer != 0;
  if (block->attributes[1]->integer != 0) {
    (approximate ? TENON_UNARY(math::strictly(tag, x, math::gelu_tanh(tag, x)))
                 : TENON_UNARY(math::strictly(tag, x, math::gelu(tag, x))))(block);
  } else {
    (approximate ? TENON_UNARY(math::gelu_tanh(tag, x)) : TENON_UNARY(math::gelu(tag, x)))(block);
  }
}

bool is_uniform(const float* elements, int64_t count) {
  int differences = 0;
  for (int64_t index = 0; index < count; ++index) {
    differences |= static_cast<int>(elements[index] != elements[0]);
  }
  return differences == 0;
}

/// The body of a power with this exponent, if a few multiplications do. Otherwise null.
sdk::BlockFunction fixed_power(float exponent) {
  if (exponent == 2) {
    return TENON_UNARY(hn::Mul(x, x));
  }
  if (exponent == 3) {
    return TENON_UNARY(hn::Mul(hn::Mul(x, x), x));
  }
  if (exponent == 4) {
    return TENON_UNARY(hn::Mul(hn::Mul(x, x), hn::Mul(x, x)));
  }
  return exponent == -1 ? TENON_UNARY(hn::Div(hn::Set(tag, 1.0F), x)) : nullptr;
}

void power(const TenonBlock* block) {
  if (block->input_dtypes[0] != TENON_FLOAT32) {
    run_in_float32(*block, &power);
    return;
  }

  const auto* exponents = static_cast<const float*>(block->inputs[1]);
  const sdk::BlockFunction fixed = block->count > 0 ? fixed_power(exponents[0]) : nullptr;
  (fixed != nullptr && is_uniform(exponents, block->count)
       ? fixed
       : TENON_BINARY(functions::power(tag, x, y)))(block);
}

/// Unlike the other bodies, it is for float32 alone.
void where(const TenonBlock* block) {
  const auto* condition = static_cast<const uint8_t*>(block->inputs[0]);
  const auto* x = static_cast<const float*>(block->inputs[1]);
  const auto* y = static_cast<const float*>(block->inputs[2]);
  auto* result = static_cast<float*>(block->output);
  const int64_t count = block->count;

  const hn::ScalableTag<float> tag;
  const hn::RebindToUnsigned<decltype(tag)> words;
  const hn::Rebind<uint8_t, decltype(tag)> bytes;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  int64_t index = 0;
  for (; index + lanes <= count; index += lanes) {
    const auto flags = hn::PromoteTo(words, hn::LoadU(bytes, condition + index));
    const auto is_false = hn::RebindMask(tag, hn::Eq(flags, hn::Zero(words)));
    hn::StoreU(hn::IfThenElse(is_false, hn::LoadU(tag, y + index), hn::LoadU(tag, x + index)), tag,
               result + index);
  }
  for (; index < count; ++index) {
    result[index] = condition[index] != 0 ? x[index] : y[index];
  }
}

struct NamedBody {
  std::string_view op;
  sdk::BlockFunction body;
};

constexpr NamedBody kBodies[] = {
    {"add", TENON_BINARY(hn::Add(x, y))},
    {"subtract", TENON_BINARY(hn::Sub(x, y))},
    {"multiply", TENON_BINARY(hn::Mul(x, y))},
    {"divide", TENON_BINARY(hn::Div(x, y))},
    {"floor_divide", TENON_BINARY(functions::floor_divide(tag, x, y))},
    {"remainder", TENON_BINARY(functions::remainder(tag, x, y))},
    {"fmod", TENON_BINARY(functions::fmod(tag, x, y))},
    {"power", &power},
    {"negative", TENON_UNARY(hn::Neg(x))},
    {"abs", TENON_UNARY(hn::Abs(x))},
    {"sign", TENON_UNARY(sign(tag, x))},
    {"square", TENON_UNARY(hn::Mul(x, x))},
    {"reciprocal", TENON_UNARY(hn::Div(hn::Set(tag, 1.0F), x))},
    {"sqrt", TENON_UNARY(hn::Sqrt(x))},
    {"exp", TENON_UNARY(math::exp(tag, x))},
    {"log", TENON_UNARY(math::log(tag, x))},
    {"expm1", TENON_UNARY(math::expm1(tag, x))},
    {"log1p", TENON_UNARY(math::log1p(tag, x))},
    {"softplus", TENON_UNARY(math::softplus(tag, x))},
    {"tanh", TENON_UNARY(math::tanh(tag, x))},
    {"sin", TENON_UNARY(functions::sin(tag, x))},
    {"cos", TENON_UNARY(functions::cos(tag, x))},
    {"tan", TENON_UNARY(functions::tan(tag, x))},
    {"arcsin", TENON_UNARY(functions::arcsin(tag, x))},
    {"arccos", TENON_UNARY(functions::arccos(tag, x))},
    {"arctan", TENON_UNARY(functions::arctan(tag, x))},
    {"sinh", TENON_UNARY(functions::sinh(tag, x))},
    {"cosh", TENON_UNARY(functions::cosh(tag, x))},
    {"arcsinh", TENON_UNARY(functions::arcsinh(tag, x))},
    {"arccosh", TENON_UNARY(functions::arccosh(tag, x))},
    {"arctanh", TENON_UNARY(functions::arctanh(tag, x))},
    {"erf", TENON_UNARY(math::erf(tag, x))},
    {"sigmoid", TENON_UNARY(math::sigmoid(tag, x))},
    {"relu", TENON_UNARY(math::relu(tag, x))},
    {"gelu", &gelu},
    {"floor", TENON_UNARY(hn::CopySign(hn::Floor(x), x))},
    {"ceil", TENON_UNARY(hn::CopySign(hn::Ceil(x), x))},
    {"round", TENON_UNARY(hn::CopySign(hn::Round(x), x))},
    {"maximum", TENON_BINARY(maximum(x, y))},
    {"minimum", TENON_BINARY(minimum(x, y))},
    {"clip", TENON_TERNARY(minimum(maximum(x, y), z))},
    {"multiply_floored", TENON_TERNARY(hn::Mul(maximum(x, y), z))},
    {"scale_subtract", TENON_TERNARY(hn::Sub(hn::Mul(x, y), z))},
    {"where", &where},
    {"equal", TENON_BINARY(hn::Eq(x, y))},
    {"not_equal", TENON_BINARY(hn::Not(hn::Eq(x, y)))},
    {"less", TENON_BINARY(hn::Lt(x, y))},
    {"less_equal", TENON_BINARY(hn::Le(x, y))},
    {"greater", TENON_BINARY(hn::Gt(x, y))},
    {"greater_equal", TENON_BINARY(hn::Ge(x, y))},
    {"isnan", TENON_UNARY(hn::IsNaN(x))},
    {"isinf", TENON_UNARY(hn::IsInf(x))},
};

sdk::BlockFunction find_body(std::string_view op) {
  const auto* found = std::ranges::find(kBodies, op, &NamedBody::op);
  return found == std::end(kBodies) ? nullptr : found->body;
}

}  // namespace
}  // namespace tenon::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::elementwise {

HWY_EXPORT(find_body);

sdk::BlockFunction find_vector_body(std::string_view op) {
  return HWY_DYNAMIC_DISPATCH(find_body)(op);
}

}  // namespace tenon::elementwise
#endif
