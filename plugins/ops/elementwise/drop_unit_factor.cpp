#include <optional>
#include <tenon/plugin.hpp>

namespace tenon::elementwise {
namespace {

using namespace sdk;

bool is_constant_one(Value value) {
  if (!value.is_constant() || !value.shape().count().is(1)) {
    return false;
  }
  const std::optional<TensorView> tensor = value.try_read();
  return tensor && tensor->item<double>() == 1;
}

/// Replaces the call with one of its two inputs, if the other is 1 and adds no axis.
void keep_if_other_is_one(RewriteContext& ctx, int kept) {
  if (is_constant_one(ctx.input(1 - kept)) &&
      surely_equal(ctx.input(kept).shape(), ctx.output().shape())) {
    ctx.set_output(0, ctx.input(kept));
  }
}

void drop_unit_factor(RewriteContext& ctx) {
  keep_if_other_is_one(ctx, 0);
  keep_if_other_is_one(ctx, 1);
}

void drop_unit_divisor(RewriteContext& ctx) { keep_if_other_is_one(ctx, 0); }

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("drop_unit_factor", "multiply", drop_unit_factor, {.takes_symbols = true});
  plugin.rewrite("drop_unit_divisor", "divide", drop_unit_divisor, {.takes_symbols = true});
}

}  // namespace tenon::elementwise
