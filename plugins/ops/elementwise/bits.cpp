// Operators on the bits of elements.

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>

#include "rows.hpp"
#include "wrapping.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

void integer_pair_dtype(DTypeContext& ctx) {
  require(kIntegers.contains(ctx.input(0)) && kIntegers.contains(ctx.input(1)),
          "'x' and 'y' must be integers");
  promote_inputs(ctx);
}

template <typename T>
bool keeps_a_bit(T distance) {
  return !is_negative(distance) && std::cmp_less(distance, sizeof(T) * CHAR_BIT);
}

template <typename T>
T shifted_left(T x, T distance) {
  return keeps_a_bit(distance) ? static_cast<T>(wrapping(x) << distance) : 0;
}

template <typename T>
T shifted_right(T x, T distance) {
  return static_cast<T>(keeps_a_bit(distance) ? x >> distance : is_negative(x) ? -1 : 0);
}

void bit_cast_dtype(DTypeContext& ctx) {
  const auto dtype = ctx.attr<DType>("dtype");
  require(element_bytes(dtype) == element_bytes(ctx.input(0)),
          "'dtype' must be as wide as that of 'x'\n", dtype, " is not as wide as ", ctx.input(0));
  ctx.set_outputs(dtype);
}

void bit_cast_block(const TenonBlock* block) {
  const auto dtype = static_cast<DType>(block->output_dtype);
  if (dtype == DType::boolean) {
    const auto* bytes = static_cast<const uint8_t*>(block->inputs[0]);
    std::transform(bytes, bytes + block->count, static_cast<bool*>(block->output),
                   [](uint8_t byte) { return byte != 0; });
  } else {
    std::memmove(block->output, block->inputs[0], block->count * element_bytes(dtype));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  binary(plugin, "bitwise_and", broadcast_inputs, integer_pair_dtype)
      .doc("Keeps the bits that are set in both x and y.")
      .example("[12], [10]", "[8]")
      .elementwise<kIntegers>(std::bit_and<>());

  binary(plugin, "bitwise_or", broadcast_inputs, integer_pair_dtype)
      .doc("Keeps the bits that are set in x or y.")
      .example("[12], [10]", "[14]")
      .elementwise<kIntegers>(std::bit_or<>());

  binary(plugin, "bitwise_xor", broadcast_inputs, integer_pair_dtype)
      .doc("Keeps the bits that are set in exactly one of x and y.")
      .example("[12], [10]", "[6]")
      .elementwise<kIntegers>(std::bit_xor<>());

  unary(plugin, "bitwise_not", same_shape, same_dtype, kIntegers)
      .doc("Flips every bit.")
      .example("[0, 5]", "[-1, -6]")
      .elementwise<kIntegers>(std::bit_not<>());

  binary(plugin, "left_shift", broadcast_inputs, integer_pair_dtype)
      .doc("Moves the bits of x up by y places; a negative y, or one past the width, gives 0.")
      .example("[3, 3], [2, 64]", "[12, 0]")
      .elementwise<kIntegers>([](auto x, auto y) { return shifted_left(x, y); });

  binary(plugin, "right_shift", broadcast_inputs, integer_pair_dtype)
      .doc(
          "Moves the bits of x down by y places; a negative y, or one past the width, leaves the "
          "sign.")
      .example("[12, -12], [2, 64]", "[3, -1]")
      .elementwise<kIntegers>([](auto x, auto y) { return shifted_right(x, y); });

  unary(plugin, "bit_cast", same_shape, bit_cast_dtype)
      .doc("Reads the bits of each element as another dtype of the same width.")
      .required_attr<DType>("dtype")
      .example("[1., -2.], dtype=int32", "int32([1065353216, -1073741824])")
      .body("cpu", bit_cast_block);
}

}  // namespace tenon::elementwise
