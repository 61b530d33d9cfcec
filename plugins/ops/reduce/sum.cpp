#include <tenon/plugin.hpp>
#include <type_traits>

#include "hooks.hpp"
#include "total.hpp"
#include "wide.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

void sum_shape(ShapeContext& ctx) {
  reduction_shape(ctx);
  reduce_contents(ctx, 0, combine_wrapping<Add>);
}

void sum_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.call("broadcast_to", {with_reduced_axes(ctx, ctx.upstream()),
                                                ctx.call("shape", {ctx.input(0)})}));
}

class SumKernel {
 public:
  explicit SumKernel(PrepareContext& ctx) : plan_(ctx) {}

  void run(KernelContext& ctx) const {
    visit_total(ctx.input_dtype(0), [&]<typename T>() {
      plan_.run<Add, T>(ctx);
      if constexpr (std::is_floating_point_v<T>) {
        mend_overflows<T>(ctx, 1);
      }
    });
  }

 private:
  ReductionPlan plan_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("sum", sum_shape, widen_integers)
      .doc("Adds up the elements along the given axes, or else along all.")
      .example("[[1., 2.], [3., 4.]], [0]", "[4., 6.]")
      .input("x")
      .contents_input("axes")
      .optional()
      .output("total")
      .attr("keepdims", false)
      .trait(OperatorTrait::reduces)
      .gradient(sum_gradient, {"axes"})
      .decompose(compute_in_float32)
      .kernel<SumKernel>("cpu", {.dtypes = kTotals});
}

}  // namespace tenon::reduce
