#include <algorithm>
#include <cstdint>
#include <optional>

#include "contents.hpp"
#include "rows.hpp"
#include "vector_bodies.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

Dim chosen(Dims operands) {
  if (operands[0].is_known()) {
    return operands[operands[0].is(0) ? 2 : 1];
  }
  return surely_equal(operands[1], operands[2]) ? operands[1] : Dim::unknown();
}

void where_dtype(DTypeContext& ctx) { ctx.set_outputs(ctx.promote(1, 3)); }

void where_gradient(GradientContext& ctx) {
  const Value zero = number(ctx, 0);
  if (ctx.wants(1)) {
    ctx.set_gradient(1, ctx.call("where", {ctx.input(0), ctx.upstream(), zero}));
  }
  if (ctx.wants(2)) {
    ctx.set_gradient(2, ctx.call("where", {ctx.input(0), zero, ctx.upstream()}));
  }
}

void where_block(const TenonBlock* block) {
  static const BlockFunction for_float32 = find_vector_body("where");
  if (block->output_dtype == TENON_FLOAT32) {
    for_float32(block);
    return;
  }

  visit_dtype<kUnsigned>(storage_dtype(static_cast<DType>(block->output_dtype)), [&]<typename T>() {
    const auto* condition = static_cast<const uint8_t*>(block->inputs[0]);
    const auto* x = static_cast<const T*>(block->inputs[1]);
    const auto* y = static_cast<const T*>(block->inputs[2]);
    auto* result = static_cast<T*>(block->output);

    // Masking both sides leaves no branch, so the loop vectorises.
    const int64_t count = block->count;
    for (int64_t index = 0; index < count; ++index) {
      const auto mask = static_cast<T>(condition[index] != 0 ? -1 : 0);
      result[index] = static_cast<T>((x[index] & mask) | (y[index] & ~mask));
    }
  });
}

/// A constant condition that is the same everywhere picks one side.
void drop_constant_choice(RewriteContext& ctx) {
  const Value condition = ctx.input(0);
  const std::optional<TensorView> flags =
      condition.is_constant() ? condition.try_read() : std::nullopt;
  if (!flags) {
    return;
  }

  const int64_t true_count = std::ranges::count(flags->elements<bool>(), true);
  const Value side = ctx.input(true_count > 0 ? 1 : 2);
  if ((true_count == 0 || true_count == flags->count()) &&
      surely_equal(side.shape(), ctx.output().shape())) {
    ctx.set_output(0, side);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("where", following<chosen>, where_dtype)
      .doc("Takes elements from x where the condition is true, and from y elsewhere.")
      .input("condition", DType::boolean)
      .input("x")
      .key()
      .input("y")
      .output("result")
      .example("[true, false], [1., 2.], [10., 20.]", "[1., 20.]")
      .gradient(where_gradient, {"condition"})
      .body("cpu", where_block);

  plugin.rewrite("drop_constant_choice", "where", drop_constant_choice, {.takes_symbols = true});
}

}  // namespace tenon::elementwise
