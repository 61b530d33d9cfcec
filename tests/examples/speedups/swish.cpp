#include <tenon/plugin.hpp>
#include <tenon/vector_math.hpp>

using namespace tenon::sdk;

namespace {

constexpr auto kSwish = [](auto x) { return x * math::sigmoid(x); };

void swish_decompose(DecomposeContext& ctx) {
  ctx.set_output(0, ctx.input(0) * ctx.call("sigmoid", {ctx.input(0)}));
}

void recognise_swish(RewriteContext& ctx) {
  for (const int side : {0, 1}) {
    const Value x = ctx.input(side);
    const std::optional<Node> gate = ctx.sole_producer(ctx.input(1 - side), "sigmoid");
    if (gate && gate->input(0) == x) {
      ctx.set_output(0, ctx.call("speedups.swish", {x}));
    }
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("speedups.swish", same_shape, same_dtype)
      .doc("Computes x * sigmoid(x).")
      .example("[0., 1.]", "[0., 0.7311]")
      .input("x", kFloats)
      .output("y")
      .decompose(swish_decompose)
      .elementwise(kSwish)
      .body("cpu", vector_body(kSwish), {.dtypes = DType::float32, .priority = 1});

  plugin.rewrite("swish", "multiply", recognise_swish,
                 {.device = "cpu", .stage = stages::kRecognition, .takes_symbols = true});
}
