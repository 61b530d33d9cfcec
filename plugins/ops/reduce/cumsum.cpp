#include <algorithm>
#include <array>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <type_traits>

#include "hooks.hpp"
#include "lanes.hpp"
#include "total.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

/// An element counts toward its own total and every later one.
void cumsum_gradient(GradientContext& ctx) {
  const Arguments backward = {{"starts", {-1}},
                              {"stops", {INT64_MIN}},
                              {"axes", {ctx.attr<int64_t>("axis")}},
                              {"steps", {-1}}};
  const Value reversed = ctx.call("slice", {ctx.upstream()}, backward);
  ctx.set_gradient(0,
                   ctx.call("slice", {ctx.call("cumsum", {reversed}, ctx.arguments())}, backward));
}

template <typename T>
void accumulate_bundle(const T* from, T* to, const Lanes& lanes, int64_t width, Threads threads) {
  // A running total cannot be summed as a tree, so it gets more digits instead.
  using Wider = std::conditional_t<std::is_same_v<T, float>, double, long double>;
  using Total = std::conditional_t<std::is_floating_point_v<T>, Wider, T>;

  std::array<Total, Lanes::kBundleWidth> totals;
  std::fill_n(totals.begin(), width, 0);
  lanes.for_each_stretch(width, threads, [&](int64_t begin, int64_t end) {
    const int64_t stride = lanes.inner;
    if (width == 1) {
      Total total = totals[0];
      for (int64_t index = begin; index < end; ++index) {
        total += from[index * stride];
        to[index * stride] = static_cast<T>(total);
      }
      totals[0] = total;
      return;
    }

    for (int64_t row = begin * stride; row < end * stride; row += stride) {
      for (int64_t column = 0; column < width; ++column) {
        totals[column] += from[row + column];
        to[row + column] = static_cast<T>(totals[column]);
      }
    }
  });
}

void cumsum_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView totals = ctx.output(0);
  const Lanes lanes = Lanes::along(x, ctx.attr<int64_t>("axis"));

  visit_total(x.dtype(), [&]<typename T>() {
    lanes.for_each_bundle(ctx.threads(), [&](int64_t outer, int64_t column, int64_t width) {
      const int64_t first = (outer * lanes.length * lanes.inner) + column;
      accumulate_bundle(x.data<T>() + first, totals.data<T>() + first, lanes, width, ctx.threads());
    });
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("cumsum", running_shape, widen_integers)
      .doc("Gives the running totals along an axis.")
      .example("[1., 2., 3.]", "[1., 3., 6.]")
      .input("x")
      .output("totals")
      .attr("axis", 0)
      .gradient(cumsum_gradient)
      .decompose(compute_in_float32)
      .kernel("cpu", cumsum_cpu, {.dtypes = kTotals});
}

}  // namespace tenon::reduce
