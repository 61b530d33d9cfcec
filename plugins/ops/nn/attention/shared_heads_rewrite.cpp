// Exporters repeat each head of the keys and values for the heads of the query that share it. This
// has attention read them as they were before.

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "attention.hpp"

namespace tenon::nn::attention {
namespace {

/// Bounds the work on one operand, whatever the graph.
constexpr size_t kMostViews = 8;

/// Per axis of a view, the axes of its source that it merges, leaving out those of size 1.
using Merges = std::vector<Extents>;

/// How a shape merges the axes that `before` lists, if it parts none of them.
std::optional<Merges> after_reshape(const Merges& before, const Shape& source, const Shape& shape) {
  Extents axes;
  for (const Extents& merged : before) {
    axes.append(merged);
  }

  Merges after;
  int64_t next = 0;
  for (const Dim size : shape) {
    Extents& merged = after.emplace_back();
    for (Dim product = 1; !surely_equal(product, size); product = product * source[merged.back()]) {
      if (next == axes.size()) {
        return std::nullopt;
      }
      merged.push_back(axes[next++]);
    }
  }
  return next == axes.size() ? std::optional(after) : std::nullopt;
}

Merges after_transpose(const Merges& before, const Node& transpose) {
  if (!transpose.has_attr("axes")) {
    return {before.rbegin(), before.rend()};
  }

  Merges after;
  for (const int64_t axis : transpose.attr<Ints>("axes")) {
    after.push_back(before[normalize_axis(axis, std::ssize(before))]);
  }
  return after;
}

/// How the last of some views, each of which is of the one after it, merges the axes of `source`.
std::optional<Merges> merges_of(const std::vector<Node>& views, const Shape& source) {
  std::optional<Merges> merges(std::in_place);
  for (int64_t axis = 0; axis < source.rank(); ++axis) {
    merges->push_back(source[axis].is(1) ? Extents() : Extents{axis});
  }
  for (auto view = views.rbegin(); merges && view != views.rend(); ++view) {
    merges = view->op() == "transpose" ? after_transpose(*merges, *view)
                                       : after_reshape(*merges, source, view->output().shape());
  }
  return merges;
}

/// The one axis along which a call repeats an input that has size 1 there.
std::optional<int64_t> repeated_axis(const Node& call) {
  if (call.op() != "broadcast_to" && call.op() != "tile") {
    return std::nullopt;
  }

  const Shape before = call.input(0).shape();
  const Shape after = call.output().shape();
  for (int64_t axis = 0; before.rank() == after.rank() && axis < after.rank(); ++axis) {
    if (surely_less(1, after[axis]) && surely_equal(before, after.with_size(axis, 1))) {
      return axis;
    }
  }
  return std::nullopt;
}

bool only_rearranges(std::string_view op) {
  return op == "transpose" || op == "reshape" || op == "expand_dims" || op == "squeeze";
}

/// Keys or values without their repeats, if each head follows its equals. Otherwise it is absent.
Value without_repeats(const RewriteContext& ctx, Value operand) {
  std::vector<Node> views;
  std::optional<Node> call = ctx.producer(operand);
  for (; call && only_rearranges(call->op()) && views.size() < kMostViews;
       call = ctx.producer(call->input(0))) {
    views.push_back(*call);
  }

  const std::optional<int64_t> axis = call ? repeated_axis(*call) : std::nullopt;
  const std::optional<Merges> merges =
      axis ? merges_of(views, call->output().shape()) : std::nullopt;
  if (!merges || (*merges)[kHead].empty() || (*merges)[kHead].back() != *axis) {
    return {};
  }

  const Shape repeated = call->output().shape();
  Extents order;
  for (const Extents& merged : *merges) {
    order.append(merged);
  }
  for (int64_t other = 0; other < repeated.rank(); ++other) {
    if (repeated[other].is(1)) {
      order.push_back(other);
    }
  }

  const Shape shape = operand.shape();
  const Shape shared = shape.with_size(kHead, floor_divide(shape[kHead], repeated[*axis]));
  const Value ordered = ctx.call("transpose", {call->input(0)}, {{"axes", Ints(order)}});
  return ctx.call("reshape", {ordered, ctx.sizes(shared)});
}

void share_heads(RewriteContext& ctx) {
  Values inputs = ctx.inputs();
  inputs[kKey] = without_repeats(ctx, ctx.input(kKey));
  inputs[kValue] = without_repeats(ctx, ctx.input(kValue));
  if (inputs[kKey] && inputs[kValue] &&
      surely_equal(inputs[kKey].shape()[kHead], inputs[kValue].shape()[kHead])) {
    ctx.set_output(0, ctx.call("masked_attention", inputs, ctx.arguments()));
  }
}

/// For many queries, a device's kernel of plain attention may well be worth the repeats.
void share_heads_of_one_query(RewriteContext& ctx) {
  if (ctx.input(kQuery).shape()[kToken].is(1)) {
    share_heads(ctx);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  const RewriteOptions options{.device = "cpu", .stage = stages::kEpilogue, .takes_symbols = true};
  plugin.rewrite("share_heads", "attention", share_heads, options);
  plugin.rewrite("share_masked_heads", "masked_attention", share_heads, options);
  plugin.rewrite("share_heads_of_one_query", "attention", share_heads_of_one_query,
                 {.stage = stages::kEpilogue, .takes_symbols = true});
}

}  // namespace tenon::nn::attention
