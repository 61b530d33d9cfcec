// Elementwise operators as a third party writes them: with the SDK alone, and no CUDA header.

#include <tenon/plugin.hpp>

using namespace tenon::sdk;

TENON_PLUGIN(acme, "1.0.0", plugin) {
  plugin.op("acme.leaky", same_shape, promote_to_float)
      .doc("Scales the negative elements.")
      .input("x")
      .output("result")
      .attr("slope", 0.5)
      .elementwise_with<kFloats>([](const Attributes& attributes) {
        return [slope = attributes.attr<double>("slope")](auto x) { return x < 0 ? x * slope : x; };
      });
  plugin.body("acme.leaky", "cuda", "x < 0 ? x * slope : x");

  plugin.op("acme.misspelt", same_shape, promote_to_float)
      .doc("Has a CUDA body that does not compile.")
      .input("x")
      .output("result")
      .elementwise<DType::float32>([](float x) { return x; });
  plugin.body("acme.misspelt", "cuda", "no_such_function(x)");
}
