#include <cstdint>
#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

#include "hooks.hpp"
#include "lanes.hpp"
#include "total.hpp"
#include "wide.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

/// Each pass doubles the number of factors that an element holds. Those stretches are quotients of
/// two results, and so need more range than the results do.
void cumprod_decomposition(DecomposeContext& ctx) {
  const auto axis = ctx.attr<int64_t>("axis");
  const DType dtype = ctx.output().dtype();
  const int64_t length = ctx.input(0).shape().at(axis).value();

  Value x = numerics::in_dtype(ctx.input(0), kFloats.contains(dtype) ? DType::float64 : dtype);
  const auto part = [&](int64_t start, int64_t stop) {
    return ctx.call("slice", {x}, {{"starts", {start}}, {"stops", {stop}}, {"axes", {axis}}});
  };
  for (int64_t distance = 1; distance < length; distance *= 2) {
    x = ctx.call("concat", {part(0, distance), part(distance, length) * part(0, length - distance)},
                 {{"axis", axis}});
  }
  ctx.set_output(0, numerics::in_dtype(x, dtype));
}

void cumprod_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView products = ctx.output(0);
  const Lanes lanes = Lanes::along(x, ctx.attr<int64_t>("axis"));

  visit_total(x.dtype(), [&]<typename T>() {
    lanes.for_each_bundle(ctx.threads(), [&](int64_t outer, int64_t column, int64_t width) {
      const int64_t first = (outer * lanes.length * lanes.inner) + column;
      for (int64_t lane = first; lane < first + width; ++lane) {
        Product<T> product;
        lanes.for_each_stretch(width, ctx.threads(), [&](int64_t begin, int64_t end) {
          for (int64_t index = begin; index < end; ++index) {
            product.multiply(x.data<T>()[lane + (index * lanes.inner)]);
            products.data<T>()[lane + (index * lanes.inner)] = product.value();
          }
        });
      }
    });
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("cumprod", running_shape, widen_integers)
      .doc("Gives the running products along an axis.")
      .example("[2., 3., 4.]", "[2., 6., 24.]")
      .input("x")
      .output("products")
      .attr("axis", 0)
      .decompose(cumprod_decomposition)
      .kernel("cpu", cumprod_cpu, {.dtypes = kTotals});
}

}  // namespace tenon::reduce
