#include "rows.hpp"

#include <algorithm>
#include <string_view>

#include "vector_bodies.hpp"

namespace tenon::elementwise {

using namespace sdk;

OperatorBuilder& unary(Plugin& plugin, const char* name, ShapeHook shape, DTypeHook dtype,
                       DTypeSet accepted) {
  return with_vector_body(plugin.op(name, shape, dtype), name)
      .input("x", accepted)
      .output("result");
}

OperatorBuilder& binary(Plugin& plugin, const char* name, ShapeHook shape, DTypeHook dtype) {
  return with_vector_body(plugin.op(name, shape, dtype), name)
      .input("x")
      .input("y")
      .output("result");
}

OperatorBuilder& with_vector_body(OperatorBuilder& op, const char* name) {
  const BlockFunction body = find_vector_body(name);
  if (body == nullptr) {
    return op;
  }

  // A compiled graph rounds the operands of a body that is for 16-bit floats alone.
  constexpr std::string_view kJumping[] = {"ceil",      "floor", "floor_divide", "fmod",
                                           "remainder", "round", "sign"};
  if (std::ranges::count(kJumping, name) > 0) {
    return op.body("cpu", body, {.dtypes = kHalves}).body("cpu", body, {.dtypes = DType::float32});
  }
  return op.body("cpu", body, {.dtypes = kHalves | DType::float32});
}

void promote_to_number(DTypeContext& ctx) {
  const DType promoted = ctx.promote(0, ctx.input_count());
  const DType result = promoted == DType::boolean ? DType::int8 : promoted;
  for (int input = 0; input < ctx.input_count(); ++input) {
    ctx.convert_input(input, result);
  }
  ctx.set_outputs(result);
}

}  // namespace tenon::elementwise
