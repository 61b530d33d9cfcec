#include <cstdint>
#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

#include "hooks.hpp"
#include "plan.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

constexpr int kInitial = 2;

void require_elements(const ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const AxisSet axes = reduced_axes(ctx);
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    require(!(axes.contains(axis) && x[axis].is(0)), "reducing an empty axis needs 'initial'");
  }
}

/// `kPick` chooses between two dims, and never prefers `kNothing`.
template <Dim (*kPick)(Dim, Dim), int64_t kNothing>
void extreme_shape(ShapeContext& ctx) {
  if (ctx.has_input(kInitial)) {
    require(!ctx.has_rank(kInitial) || ctx.input(kInitial).empty(), "'initial' must have rank 0");
    reduction_shape(ctx);
    return;
  }

  reduction_shape(ctx);
  require_elements(ctx);
  reduce_contents(ctx, kNothing, [](Dim best, Dim element) {
    return best.is(kNothing) ? element : kPick(best, element);
  });
}

void extreme_dtype(DTypeContext& ctx) {
  ctx.convert_input(kInitial, ctx.input(0));
  ctx.set_output(0, ctx.input(0));
}

/// The elements that equal the result, `initial` among them, share its gradient equally.
void extreme_gradient(GradientContext& ctx) {
  const Value result = with_reduced_axes(ctx, ctx.output());
  const Value element_wins = ctx.call("equal", {ctx.input(0), result});
  const Value initial = ctx.input(kInitial);
  const Value initial_wins = initial ? ctx.call("equal", {initial, result}) : Value();

  Value winners = reduce_alike(ctx, "sum", element_wins);
  if (initial) {
    winners = winners + initial_wins;
  }

  const Value share = with_reduced_axes(ctx, numerics::widened(ctx.upstream())) / winners;
  const Value zero = ctx.scalar(0, share.dtype());
  ctx.set_gradient(0, ctx.call("where", {element_wins, share, zero}));
  if (ctx.wants(kInitial)) {
    ctx.set_gradient(kInitial, ctx.call("sum", {ctx.call("where", {initial_wins, share, zero})}));
  }
}

template <typename Operation>
class ExtremeKernel {
 public:
  explicit ExtremeKernel(PrepareContext& ctx) : plan_(ctx) {}

  void run(KernelContext& ctx) const {
    const DType dtype = ctx.input_dtype(0) == DType::boolean ? DType::uint8 : ctx.input_dtype(0);
    visit_dtype<kComputed.without(DType::boolean)>(dtype, [&]<typename T>() {
      plan_.run<Operation, T>(ctx);

      if (ctx.has_input(kInitial)) {
        const T initial = *ctx.input(kInitial).data<T>();
        for (T& result : ctx.output(0).elements<T>()) {
          result = Operation::combine(result, initial);
        }
      }
    });
  }

 private:
  ReductionPlan plan_;
};

template <typename Operation>
OperatorBuilder& add_extreme(Plugin& plugin, const char* name, ShapeHook shape) {
  return plugin.op(name, shape, extreme_dtype)
      .input("x")
      .contents_input("axes")
      .optional()
      .input("initial")
      .optional()
      .output("extreme")
      .attr("keepdims", false)
      .trait(OperatorTrait::reduces)
      .gradient(extreme_gradient, {"x", "axes", "initial", "extreme"})
      .decompose(compute_in_float32)
      .template kernel<ExtremeKernel<Operation>>("cpu", {.dtypes = kComputed});
}

}  // namespace

TENON_REGISTER(plugin) {
  add_extreme<Greatest>(plugin, "max", extreme_shape<max, INT64_MIN>)
      .doc("Finds the greatest element along the given axes, or else along all.")
      .example("[[1., 5.], [3., 4.]], [0]", "[3., 5.]");

  add_extreme<Least>(plugin, "min", extreme_shape<min, INT64_MAX>)
      .doc("Finds the least element along the given axes, or else along all.")
      .example("[[1., 5.], [3., 4.]], [0]", "[1., 4.]");
}

}  // namespace tenon::reduce
