/// What the tables of operators are written in.
#pragma once

#include <tenon/plugin.hpp>

namespace tenon::elementwise {

/// The dtypes whose bodies are plain C++. The narrower floats have vector bodies.
inline constexpr sdk::DTypeSet kScalarNumbers = sdk::kIntegers | sdk::DType::float64;
inline constexpr sdk::DTypeSet kScalarDTypes = kScalarNumbers | sdk::DType::boolean;

/// Starts an operator from `x` to `result`, with its vector body if it has one.
sdk::OperatorBuilder& unary(sdk::Plugin& plugin, const char* name, sdk::ShapeHook shape,
                            sdk::DTypeHook dtype, sdk::DTypeSet accepted = sdk::kAllDTypes);

/// The same, from `x` and `y`.
sdk::OperatorBuilder& binary(sdk::Plugin& plugin, const char* name, sdk::ShapeHook shape,
                             sdk::DTypeHook dtype);

/// Gives an operator the vector body of that name, if there is one.
sdk::OperatorBuilder& with_vector_body(sdk::OperatorBuilder& op, const char* name);

/// A dtype hook like `promote_inputs`, with int8 in place of bool, as in NumPy.
void promote_to_number(sdk::DTypeContext& ctx);

/// The gradient of a step function, which is zero wherever there is one.
inline void zero_gradient(sdk::GradientContext& /*ctx*/) {}

/// Gives each input that wants a gradient what its function returns, and calls no other.
template <typename... Functions>
void set_gradients(sdk::GradientContext& ctx, const Functions&... functions) {
  int input = 0;
  const auto set_next = [&](const auto& function) {
    if (ctx.wants(input)) {
      ctx.set_gradient(input, function());
    }
    ++input;
  };
  (set_next(functions), ...);
}

/// A constant of the upstream gradient's dtype.
inline sdk::Value number(const sdk::GradientContext& ctx, double value) {
  return ctx.scalar(value, ctx.upstream().dtype());
}

/// `value` where `condition` holds, and zero elsewhere, even where `value` is not finite.
inline sdk::Value only_where(const sdk::GradientContext& ctx, sdk::Value condition,
                             sdk::Value value) {
  return ctx.call("where", {condition, value, number(ctx, 0)});
}

}  // namespace tenon::elementwise
