#include <cmath>

#include "contents.hpp"
#include "convert.hpp"
#include "rows.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

Dim already_whole(Dims x) { return x[0]; }

/// Starts an operator that leaves integers as they are.
OperatorBuilder& rounding(Plugin& plugin, const char* name) {
  return unary(plugin, name, following<already_whole>, same_dtype, kNumbers)
      .gradient(zero_gradient)
      .body("cpu", convert_block, {.dtypes = kIntegers});
}

}  // namespace

TENON_REGISTER(plugin) {
  rounding(plugin, "floor")
      .doc("Rounds each element down to a whole number.")
      .example("[-1.5, 2.7]", "[-2., 2.]")
      .elementwise<DType::float64>([](double x) { return std::floor(x); });

  rounding(plugin, "ceil")
      .doc("Rounds each element up to a whole number.")
      .example("[-1.5, 2.2]", "[-1., 3.]")
      .elementwise<DType::float64>([](double x) { return std::ceil(x); });

  rounding(plugin, "round")
      .doc("Rounds each element to the nearest whole number, and a half to the even one.")
      .example("[0.5, 1.5, -2.6]", "[0., 2., -3.]")
      .elementwise<DType::float64>([](double x) { return std::nearbyint(x); });
}

}  // namespace tenon::elementwise
