// Operators that the nn family has never heard of.
#include <tenon/plugin.hpp>

using namespace tenon::sdk;

TENON_PLUGIN(stranger, "1.0.0", plugin) {
  plugin.op("stranger.boost", same_shape, same_dtype)
      .input("x", DType::float32)
      .output("y")
      .elementwise<DType::float32>([](float x) { return 2 * x; });

  plugin.op("stranger.boost", same_shape, same_dtype)
      .version(2)
      .input("x", DType::float32)
      .output("y")
      .elementwise<DType::float32>([](float x) { return 3 * x; });
}
