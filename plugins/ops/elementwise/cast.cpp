#include "contents.hpp"
#include "convert.hpp"
#include "rows.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

void cast_shape(ShapeContext& ctx) {
  same_shape(ctx);
  if (ctx.tracks_contents()) {
    const auto dtype = ctx.attr<DType>("dtype");
    const ContentsRule as_bool = [](Dims x) { return truth_of(x[0]); };
    const ContentsRule as_integer = [](Dims x) { return x[0]; };
    follow_contents(ctx, dtype == DType::boolean ? as_bool : as_integer, dtype);
  }
}

void cast_dtype(DTypeContext& ctx) { ctx.set_outputs(ctx.attr<DType>(0)); }

/// The host converts it back.
void cast_gradient(GradientContext& ctx) { ctx.set_gradient(0, ctx.upstream()); }

void drop_idle_cast(RewriteContext& ctx) {
  if (ctx.input(0).dtype() == ctx.output().dtype()) {
    ctx.set_output(0, ctx.input(0));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  unary(plugin, "cast", cast_shape, cast_dtype)
      .doc(
          "Converts to another dtype: integers wrap, and a float that becomes an integer is "
          "truncated and saturates, with 0 for NaN.")
      .required_attr<DType>("dtype")
      .example("[1.9, -1.9, 300.], dtype=int8", "int8([1, -1, 127])")
      .converts()
      .gradient(cast_gradient)
      .body("cpu", convert_block);

  plugin.rewrite("drop_idle_cast", "cast", drop_idle_cast, {.takes_symbols = true});
}

}  // namespace tenon::elementwise
