#include <optional>

#include "patterns.hpp"
#include "routines.hpp"

namespace tenon::quant {
namespace {

/// A scale and a zero point follow each operand, and come last for the sum.
enum AddInput { kLeft, kLeftScale, kRight = 3, kRightScale, kSumScale = 6 };

void quantized_add_shape(ShapeContext& ctx) {
  ctx.set_output(0, ctx.unify_input(kRight, ctx.input(kLeft), "'x' and 'y' must have one shape"));
  for (const int scale : {kLeftScale, kRightScale, kSumScale}) {
    ctx.unify_input(scale, {}, "a scale must be a scalar");
    ctx.unify_input(scale + 1, {}, "a zero point must be a scalar");
  }
}

void quantized_add_dtype(DTypeContext& ctx) {
  for (const int operand : {kLeft, kRight}) {
    require(ctx.input(operand + 2) == ctx.input(operand),
            "a zero point must have the dtype of its operand");
  }
  ctx.set_outputs(ctx.input(kSumScale + 1));
}

void quantized_add_decomposition(DecomposeContext& ctx) {
  const auto real = [&](int first) {
    return ctx.call("dequantize", {ctx.input(first), ctx.input(first + 1), ctx.input(first + 2)});
  };
  ctx.set_output(0, ctx.call("quantize", {real(kLeft) + real(kRight), ctx.input(kSumScale),
                                          ctx.input(kSumScale + 1)}));
}

class QuantizedAdd {
 public:
  explicit QuantizedAdd(PrepareContext& ctx) : routines_(&choose_routines(ctx)) {}

  void run(KernelContext& ctx) const {
    const auto scale_at = [&](int input) {
      return ByteScale{.scale = *ctx.input(input).data<float>(),
                       .zero = ctx.input(input + 1).item<float>(),
                       .is_signed = ctx.input_dtype(input + 1) == DType::int8};
    };
    const auto add = [&](int64_t begin, int64_t end) {
      routines_->add_bytes({.left = ctx.input(kLeft).data<uint8_t>() + begin,
                            .right = ctx.input(kRight).data<uint8_t>() + begin,
                            .sums = ctx.output(0).data<uint8_t>() + begin,
                            .count = end - begin,
                            .left_scale = scale_at(kLeftScale),
                            .right_scale = scale_at(kRightScale),
                            .sum_scale = scale_at(kSumScale)});
    };
    ctx.threads().parallel_for(ctx.output(0).count(), kParallelGrain / 4, add);
  }

 private:
  const Routines* routines_;
};

void join_quantized_add(RewriteContext& ctx) {
  const std::optional<Node> add = ctx.sole_producer(ctx.input(0), "add");
  if (!add || !kBytes.contains(ctx.output().dtype())) {
    return;
  }

  const std::optional<Quantized> left = dequantized_from(ctx, add->input(0));
  const std::optional<Quantized> right = dequantized_from(ctx, add->input(1));
  const Quantized sum{.steps = ctx.output(), .scale = ctx.input(1), .zero = ctx.input(2)};
  if (!left || !right || !left->is_uniform() || !right->is_uniform() || !sum.is_uniform() ||
      !surely_equal(left->steps.shape(), right->steps.shape())) {
    return;
  }

  const auto single = [](Value parameter) { return in_shape(parameter, {}); };
  ctx.set_output(0,
                 ctx.call("quantized_add", {left->steps, single(left->scale), single(left->zero),
                                            right->steps, single(right->scale), single(right->zero),
                                            single(sum.scale), single(sum.zero)}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("quantized_add", quantized_add_shape, quantized_add_dtype)
      .doc("Dequantises two tensors of one shape, adds them, and quantises the sum.")
      .example("uint8([3, 255]), 0.5, uint8(1), int8([4, 0]), 2., int8(0), 0.25, uint8(10)",
               "uint8([46, 255])")
      .input("x", kBytes)
      .input("x_scale", DType::float32)
      .input("x_zero", kBytes)
      .input("y", kBytes)
      .input("y_scale", DType::float32)
      .input("y_zero", kBytes)
      .input("scale", DType::float32)
      .input("zero_point", kBytes)
      .output("sum")
      .decompose(quantized_add_decomposition)
      .kernel<QuantizedAdd>("cpu");

  // By then, changes of layout have passed through the elementwise operators that it replaces.
  plugin.rewrite("quantized_add", "quantize", join_quantized_add,
                 {.device = "cpu", .stage = stages::kJoining, .takes_symbols = true});
}

}  // namespace tenon::quant
