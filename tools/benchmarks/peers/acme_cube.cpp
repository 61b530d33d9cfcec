// A third party's operator, written with nothing but the SDK.
#include <tenon/plugin.hpp>

using namespace tenon::sdk;

TENON_PLUGIN(acme, "1.0.0", plugin) {
  plugin.op("acme.cube", same_shape, promote_to_float)
      .doc("Raises each element to the third power.")
      .example("[2., -1.]", "[8., -1.]")
      .input("x")
      .output("cubed")
      .elementwise<kFloats>([](auto x) { return x * x * x; });
}
