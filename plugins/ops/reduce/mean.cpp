#include <tenon/plugin.hpp>

#include "hooks.hpp"
#include "plan.hpp"
#include "wide.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

constexpr DTypeSet kMeanDTypes = DType::float32 | DType::float64;

void mean_gradient(GradientContext& ctx) {
  const Value shape = ctx.call("shape", {ctx.input(0)});
  Value reduced_sizes = shape;
  if (const Value axes = ctx.input(1)) {
    reduced_sizes = ctx.call("take", {shape, ctx.call("cast", {axes}, {{"dtype", DType::int64}})});
  }

  // A count may be too large for a 16-bit float.
  const DType dtype = promote(ctx.output().dtype(), DType::float32);
  const Value count = ctx.call("cast", {ctx.call("prod", {reduced_sizes})}, {{"dtype", dtype}});
  ctx.set_gradient(
      0, ctx.call("broadcast_to", {with_reduced_axes(ctx, ctx.upstream()) / count, shape}));
}

class MeanKernel {
 public:
  explicit MeanKernel(PrepareContext& ctx) : plan_(ctx) {}

  void run(KernelContext& ctx) const {
    visit_dtype<kMeanDTypes>(ctx.input_dtype(0), [&]<typename T>() {
      plan_.run<Add, T>(ctx);

      const auto count = static_cast<T>(plan_.length());
      for (T& total : ctx.output(0).elements<T>()) {
        total /= count;
      }
      mend_overflows<T>(ctx, plan_.length());
    });
  }

 private:
  ReductionPlan plan_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("mean", reduction_shape, real_dtype)
      .doc("Averages the elements along the given axes, or else along all.")
      .example("[[1., 2.], [3., 4.]], [1]", "[1.5, 3.5]")
      .input("x")
      .contents_input("axes")
      .optional()
      .output("average")
      .attr("keepdims", false)
      .trait(OperatorTrait::reduces)
      .gradient(mean_gradient, {"axes"})
      .decompose(compute_in_float32)
      .kernel<MeanKernel>("cpu", {.dtypes = kMeanDTypes});
}

}  // namespace tenon::reduce
