// ONNX Runtime's layer norms.

#include <cstdint>
#include <numerics/norms.hpp>
#include <numerics/precision.hpp>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

using numerics::widened;

void emit_in(const ImportNode& node, DType dtype, int index, Value value) {
  if (node.wants_output(index)) {
    node.emit("cast", {value}, {{"dtype", dtype}}, index);
  }
}

numerics::Standardized standardized(const ImportNode& node, Value x, int64_t axis, bool centered) {
  const Value axes = axis == -1 ? node.integers({-1}) : axes_from(node, x, axis);
  return numerics::standardize(x, axes, node.attr<double>("epsilon"), centered);
}

/// Emits the root-mean-square norm of `x`, and returns the factors of its rows.
Value emit_rms_norm(const ImportNode& node, Value x, Value scale, int64_t axis) {
  const numerics::Standardized rows = standardized(node, x, axis, false);
  emit_in(node, scale.dtype(), 0,
          node.call("multiply", {rows.values, node.cast(scale, x.dtype())}));
  return rows.inverse_deviation;
}

void emit_layer_norm(const ImportNode& node, Value x, Value scale, Value bias) {
  emit_in(node, scale.dtype(), 0,
          node.call("layer_norm", {x, widened(scale), widened(bias)},
                    {{"epsilon", node.attr<double>("epsilon")}}));
}

void import_simplified_norm(const ImportNode& node) {
  const Value factors =
      emit_rms_norm(node, widened(node.input(0)), node.input(1), node.attr<int64_t>("axis"));
  emit_in(node, node.attr<DType>("stash_type"), 1, factors);
}

enum SkipOutput : uint8_t { kSkipMean = 1, kSkipFactors, kSkipSum };

/// The bias comes first, so that a product before it can take in both terms.
Value skip_sum(const ImportNode& node, Value bias) {
  Value sum = widened(node.input(0));
  if (bias) {
    sum = node.call("add", {sum, widened(bias)});
  }
  sum = node.call("add", {sum, widened(node.input(1))});
  emit_in(node, node.dtype(), kSkipSum, sum);
  return sum;
}

void import_skip_norm(const ImportNode& node) {
  const Value sum = skip_sum(node, node.input(4));
  emit_layer_norm(node, sum, node.input(2), node.input(3));
  if (node.wants_output(kSkipMean) || node.wants_output(kSkipFactors)) {
    const numerics::Standardized rows = standardized(node, sum, -1, true);
    emit_in(node, DType::float32, kSkipMean, rows.mean);
    emit_in(node, DType::float32, kSkipFactors, rows.inverse_deviation);
  }
}

void import_skip_simplified_norm(const ImportNode& node) {
  const Value factors = emit_rms_norm(node, skip_sum(node, node.input(3)), node.input(2), -1);
  emit_in(node, DType::float32, kSkipFactors, factors);
  if (node.wants_output(kSkipMean)) {
    node.emit("zeros_like", {factors}, {{"dtype", DType::float32}}, kSkipMean);
  }
}

Value embedded(const ImportNode& node, Value table, Value ids, const char* rule) {
  const Value rows = node.call("onnx.checked", {ids, node.integer(0), size_of(node, table, 0) - 1},
                               {{"rule", rule}});
  return widened(node.call("take", {table, rows}));
}

/// The inputs are those of EmbedLayerNormalization.
void emit_embedding_norm(const ImportNode& node, Values inputs) {
  enum Input : uint8_t {
    kWordIds,
    kSegmentIds,
    kWords,
    kPlaces,
    kSegments,
    kScale,
    kBias,
    kMask,
    kPlaceIds
  };
  inputs.resize(kPlaceIds + 1);
  require(static_cast<bool>(inputs[kSegmentIds]) == static_cast<bool>(inputs[kSegments]),
          "'segment_ids' and 'segment_embedding' must be given together");

  const Value ids = inputs[kWordIds];
  const Value places =
      inputs[kPlaceIds] ? inputs[kPlaceIds] : counted_to(node, size_of(node, ids, 1));
  Value sum = node.call(
      "add", {embedded(node, inputs[kWords], ids, "each word must have an embedding"),
              embedded(node, inputs[kPlaces], places, "each position must have an embedding")});
  if (inputs[kSegments]) {
    sum = node.call("add", {sum, embedded(node, inputs[kSegments], inputs[kSegmentIds],
                                          "each segment must have an embedding")});
  }
  emit_layer_norm(node, sum, inputs[kScale], inputs[kBias]);
  emit_in(node, inputs[kScale].dtype(), 2, sum);

  if (node.wants_output(1)) {
    const Value mask = inputs[kMask] ? inputs[kMask] : node.call("zeros_like", {ids});
    const Value is_word = node.call("equal", {mask, node.number(1)});
    emit_in(node, DType::int32, 1, node.call("sum", {is_word}, {{"axes", {1}}}));
  }
}

void import_embedding_norm(const ImportNode& node) { emit_embedding_norm(node, node.inputs()); }

/// The five tensors of bytes have their scales after the mask, and then their zero points.
void import_quantized_embedding_norm(const ImportNode& node) {
  constexpr size_t kFirstTensor = 2;
  constexpr size_t kTensorCount = 5;
  constexpr size_t kFirstScale = 8;

  Values inputs(node.inputs().begin(), node.inputs().begin() + kFirstScale);
  for (size_t index = 0; index < kTensorCount; ++index) {
    const Value scale = node.input(kFirstScale + index);
    const Value zero_point = node.input(kFirstScale + kTensorCount + index);
    if (Value& tensor = inputs[kFirstTensor + index]) {
      require(scale && zero_point, "'segment_embedding' needs a scale and a zero point");
      tensor =
          node.call("dequantize", {tensor, as_scalar(node, scale), as_scalar(node, zero_point)});
    }
  }
  emit_embedding_norm(node, inputs);
}

}  // namespace

TENON_REGISTER(plugin) {
  // ONNX Runtime keeps this one in the default domain.
  Importers::of(plugin).add("SimplifiedLayerNormalization", import_simplified_norm,
                            {.inputs = "X:T scale:V",
                             .outputs = "Y inv_std_var?",
                             .attributes = "axis:int=-1 epsilon:float=1e-5 stash_type:int=1",
                             .types = {{"T", kFloats}, {"V", kFloats}}});

  constexpr const char* kSkipOutputs = "output mean? inv_std_var? input_skip_bias_sum?";
  Importers::of(plugin, kMicrosoftDomain)
      .add("SkipLayerNormalization", import_skip_norm,
           {.inputs = "input:T skip:T gamma:T beta?:T bias?:T",
            .outputs = kSkipOutputs,
            .attributes = "epsilon:float=1e-12"})
      .add("SkipSimplifiedLayerNormalization", import_skip_simplified_norm,
           {.inputs = "input:T skip:T gamma:T bias?:T",
            .outputs = kSkipOutputs,
            .attributes = "epsilon:float=1e-12"})
      .add("QEmbedLayerNormalization", import_quantized_embedding_norm,
           {.inputs = "input_ids:int32 segment_ids?:int32 word_embedding:Q position_embedding:Q "
                      "segment_embedding?:Q gamma:Q beta:Q mask?:int32 word_scale:T "
                      "position_scale:T segment_scale?:T gamma_scale:T beta_scale:T word_zero:Q "
                      "position_zero:Q segment_zero?:Q gamma_zero:Q beta_zero:Q",
            .outputs = "output mask_index",
            .attributes = "epsilon:float=1e-12",
            .types = {{"T", DType::float32}, {"Q", DType::int8 | DType::uint8}}})
      .add("EmbedLayerNormalization", import_embedding_norm,
           {.inputs = "input_ids:int32 segment_ids?:int32 word_embedding:T position_embedding:T "
                      "segment_embedding?:T gamma:T beta:T mask?:int32 position_ids?:int32",
            .outputs = "output mask_index? embedding_sum?",
            .attributes = "epsilon:float=1e-12 mask_index_type?:int"});
}

}  // namespace tenon::onnx_format
