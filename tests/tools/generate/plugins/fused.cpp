// A fused form that only a rewrite makes, beside an operator for all to call.
#include <optional>
#include <tenon/plugin.hpp>

using namespace tenon::sdk;

static void fuse_doublings(RewriteContext& ctx) {
  if (const std::optional<Node> inner = ctx.sole_producer(ctx.input(0), "fused.twice")) {
    ctx.set_output(0, ctx.call("fused.fourfold", inner->inputs()));
  }
}

TENON_PLUGIN(fused, "1.0.0", plugin) {
  plugin.op("fused.twice", same_shape, same_dtype)
      .doc("Doubles each element.")
      .example("[1.]", "[2.]")
      .input("x", DType::float32)
      .output("y")
      .elementwise<DType::float32>([](float x) { return 2 * x; });

  plugin.op("fused.fourfold", same_shape, same_dtype)
      .doc("Doubles each element twice.")
      .example("[1.]", "[4.]")
      .input("x", DType::float32)
      .output("y")
      .internal()
      .elementwise<DType::float32>([](float x) { return 4 * x; });

  plugin.rewrite("fuse_doublings", "fused.twice", fuse_doublings, {.stage = stages::kEpilogue});
}
