#include <algorithm>
#include <cmath>
#include <optional>

#include "operands.hpp"
#include "routines.hpp"

namespace tenon::quant {
namespace {

constexpr float kByteSteps = UINT8_MAX;

/// Short, so that each thread mostly reads what it wrote in the operator before.
constexpr int64_t kPiece = 8192;

void quantize_dynamic_shape(ShapeContext& ctx) {
  ctx.set_output(1, {});
  ctx.set_output(2, {});
  same_shape(ctx);
}

void quantize_dynamic_dtype(DTypeContext& ctx) {
  ctx.convert_input(0, DType::float32);
  ctx.set_outputs(DType::uint8);
  ctx.set_output(1, DType::float32);
}

void quantize_dynamic_decomposition(DecomposeContext& ctx) {
  const Value x = ctx.input(0);
  const Value zero = ctx.scalar(0, DType::float32);
  const Value lowest = ctx.call("min", {x, Value(), zero});
  const Value highest = ctx.call("max", {x, Value(), zero});

  // The range may be too wide for a float, or too narrow to divide by.
  const Value span = highest - lowest;
  const Value step =
      ctx.call("where", {ctx.call("isinf", {span}), (highest / kByteSteps) - (lowest / kByteSteps),
                         span / kByteSteps});
  const Value scale =
      ctx.call("where", {ctx.call("equal", {step, zero}), ctx.scalar(1, DType::float32), step});

  const Value zero_point = as_dtype(ctx.call("round", {-lowest / scale}), DType::uint8);
  ctx.set_outputs({ctx.call("quantize", {x, scale, zero_point}), scale, zero_point});
}

float scale_for(Range range) {
  const float span = range.highest - range.lowest;
  const float step = std::isinf(span) ? (range.highest / kByteSteps) - (range.lowest / kByteSteps)
                                      : span / kByteSteps;
  return step == 0 ? 1 : step;
}

class QuantizeDynamic {
 public:
  explicit QuantizeDynamic(PrepareContext& ctx)
      : routines_(&choose_routines(ctx)),
        piece_count_(pieces_of(ctx.input(0).count(), kPiece)),
        extremes_(ctx, 2 * piece_count_) {}

  void run(KernelContext& ctx) const {
    const float* x = ctx.input(0).data<float>();
    const int64_t count = ctx.input(0).count();
    float* extremes = extremes_.data(ctx);
    ctx.threads().parallel_for(piece_count_, 1, [&](int64_t begin, int64_t end) {
      for (int64_t piece = begin; piece < end; ++piece) {
        const int64_t first = piece * kPiece;
        const Range range = routines_->find_range(x + first, std::min(kPiece, count - first));
        extremes[2 * piece] = range.lowest;
        extremes[(2 * piece) + 1] = range.highest;
      }
    });

    const Range range = routines_->find_range(extremes, 2 * piece_count_);
    const float scale = scale_for(range);
    const float depth = -range.lowest;
    auto* zero = ctx.output(2).data<uint8_t>();
    *ctx.output(1).data<float>() = scale;
    routines_->quantize_uniformly(&depth, 1, scale, 0, zero);

    auto* y = ctx.output(0).data<uint8_t>();
    ctx.threads().parallel_for(count, kPiece, [&](int64_t begin, int64_t end) {
      routines_->quantize_uniformly(x + begin, end - begin, scale, *zero, y + begin);
    });
  }

 private:
  const Routines* routines_;
  int64_t piece_count_;
  WorkspaceBuffer<float> extremes_;
};

/// The range is that of any order, and bytes are cheaper to move. A convolution's change of layout
/// thus goes on to meet the next one's.
void quantize_before_transposing(RewriteContext& ctx) {
  if (const std::optional<Node> transpose = ctx.producer(ctx.input(0), "transpose")) {
    Values results =
        ctx.add({.op = "quantize_dynamic", .inputs = {transpose->input(0)}, .output_count = 3});
    results[0] = ctx.call("transpose", {results[0]}, transpose->arguments());
    ctx.set_outputs(results);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("quantize_dynamic", quantize_dynamic_shape, quantize_dynamic_dtype)
      .doc("Quantises to uint8, with the scale and zero point that just cover `x` and 0.")
      .example("[-10., 0., 117.5]", "uint8([0, 20, 255]), 0.5, uint8(20)")
      .input("x", kNarrowFloats)
      .output("y")
      .output("scale")
      .output("zero_point")
      .decompose(quantize_dynamic_decomposition)
      .kernel<QuantizeDynamic>("cpu");

  plugin.rewrite("quantize_before_transposing", "quantize_dynamic", quantize_before_transposing,
                 {.device = "cpu", .stage = stages::kLayout, .takes_symbols = true});
}

}  // namespace tenon::quant
