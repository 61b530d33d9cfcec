#include "foreign/key_spans.hpp"

#include <cmath>

#include "foreign/heads.hpp"

namespace tenon::onnx_format {

using namespace sdk;

namespace {

/// For each place up to `count`, how many keys before it a mask of keys alone leaves in view.
Value shown_before(Value mask, Value count) {
  const Builder builder = mask.owner();
  const Value rows = builder.call("squeeze", {mask}, {{"axes", {1, 2}}});
  const Value is_hidden = builder.call("equal", {rows, builder.scalar(-INFINITY, mask.dtype())});
  const Value ones = builder.call("ones", {count}, {{"dtype", DType::int64}});
  const Value shown = builder.call("where", {is_hidden, builder.scalar(0, DType::int64), ones});
  return builder.call("pad", {builder.call("cumsum", {shown}, {{"axis", 1}})},
                      {{"widths", {0, 1, 0, 0}}});
}

/// Gives each query that sees no key some to see, which keeps NaN out of the gradients. Returns
/// which those are, with the axes of the spans.
Value show_keys_to_the_blind(Value keys, KeySpans& spans, Value& mask) {
  const Builder builder = keys.owner();
  const Value zero =
      builder.call("zeros", {builder.integers(Extents{1, 1})}, {{"dtype", DType::int64}});
  const Value count = builder.call("shape", {keys}, {{"start", -2}, {"stop", -1}});
  const Value shown = mask ? shown_before(mask, count) : Value();
  const auto seen_before = [&](Value places) {
    const Value within = builder.call("minimum", {builder.call("maximum", {places, zero}), count});
    return shown ? builder.call("take_along_axis", {shown, within}) : within;
  };

  const Value starts = spans.starts ? spans.starts : zero;
  const Value stops = spans.stops ? spans.stops : count;
  const Value is_blind = builder.call("less_equal", {seen_before(stops), seen_before(starts)});
  spans.starts = builder.call("where", {is_blind, zero, starts});
  spans.stops = builder.call("where", {is_blind, count, stops});
  if (mask) {
    const Value hides_all = builder.call("equal", {seen_before(count), zero});
    mask = builder.call(
        "where", {heads::with_axes(hides_all, {-2, -1}), builder.scalar(0, mask.dtype()), mask});
  }
  return is_blind;
}

}  // namespace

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
  const Value is_blind = spans.may_be_empty ? show_keys_to_the_blind(keys, spans, mask) : Value();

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
