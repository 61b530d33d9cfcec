#include "foreign/key_spans.hpp"

#include "foreign/heads.hpp"

namespace tenon::onnx_format {

using namespace sdk;

void KeySpans::stop_at(Value limit) {
  stops = stops ? limit.owner().call("minimum", {stops, limit}) : limit;
}

Value KeySpans::contain(Value places) const {
  const Builder builder = places.owner();
  const auto compared = [&](const char* comparison, Value bounds) {
    return bounds
               ? builder.call(comparison,
                              {places, heads::with_axes(bounds, {heads::kHead, heads::kFeature})})
               : Value();
  };

  const Value has_started = compared("greater_equal", starts);
  const Value has_not_stopped = compared("less", stops);
  if (has_started && has_not_stopped) {
    return builder.call("logical_and", {has_started, has_not_stopped});
  }
  return has_started ? has_started : has_not_stopped;
}

Value attend_within(const DecomposeContext& ctx, Value query, Value keys, Value values,
                    KeySpans spans, Value mask) {
  // A blind query is shown every key, which keeps NaN out of the gradients.
  Value is_blind;
  if (spans.may_be_empty) {
    const Value zero = ctx.scalar(0, DType::int64);
    const Value count = ctx.call("shape", {keys}, {{"start", -2}, {"stop", -1}});
    const Value starts = spans.starts ? ctx.call("maximum", {spans.starts, zero}) : zero;
    spans.stop_at(count);
    is_blind = ctx.call("less_equal", {spans.stops, starts});
    spans.starts = ctx.call("where", {is_blind, zero, starts});
    spans.stops = ctx.call("where", {is_blind, count, spans.stops});
  }

  using heads::swapped;
  const bool is_plain = !spans.starts && !spans.stops &&
                        surely_equal(query.shape()[heads::kHead], keys.shape()[heads::kHead]);
  Values inputs = {swapped(query), swapped(keys), swapped(values), mask};
  if (!is_plain) {
    inputs.insert(inputs.end(), {Value(), Value(), spans.starts, spans.stops});
  }
  const Value attended = ctx.call(
      is_plain ? "attention" : "masked_attention", inputs,
      ctx.has_attr("scale") ? Arguments{{"scale", ctx.attr<double>("scale")}} : Arguments());
  if (!is_blind) {
    return swapped(attended);
  }
  return swapped(ctx.call(
      "where", {heads::with_axes(is_blind, {-2, -1}), ctx.scalar(0, attended.dtype()), attended}));
}

}  // namespace tenon::onnx_format
