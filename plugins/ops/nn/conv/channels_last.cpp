// Rules that run convolutions with their channels last. Each is put between two transpositions,
// which are views. The second then sinks through the operators after it until it meets the next
// convolution's first, so that only the ends of a network pay for a copy.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "conv.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

/// The axes of a transposition from (N, C, spatial...) to (N, spatial..., C).
Extents to_channels_last(int64_t rank) {
  Extents axes{0};
  for (int64_t axis = 2; axis < rank; ++axis) {
    axes.push_back(axis);
  }
  axes.push_back(1);
  return axes;
}

Extents to_channels_first(int64_t rank) {
  Extents axes{0, rank - 1};
  for (int64_t axis = 1; axis < rank - 1; ++axis) {
    axes.push_back(axis);
  }
  return axes;
}

bool has_axes(const Node& transpose, const Extents& axes) {
  return transpose.has_attr("axes") && std::ranges::equal(transpose.attr<Ints>("axes"), axes);
}

/// A convolution of any family is known by its attributes.
bool is_convolution(const Node& node) {
  const auto has = [&](std::string_view name, TenonAttributeKind kind) {
    return std::ranges::any_of(node.raw_attributes(), [&](const TenonAttribute* attribute) {
      return attribute->name == name && attribute->kind == kind;
    });
  };
  return has("groups", TENON_ATTRIBUTE_INT) && has("channels_last", TENON_ATTRIBUTE_BOOL);
}

/// Whether a convolution with its channels last is among a value's nearest ancestors. Other
/// networks use the same transpositions, and are left as they are.
bool follows_channels_last_conv(const RewriteContext& ctx, Value value) {
  constexpr size_t kMostAncestors = 64;

  Values ancestors = {value};
  for (size_t index = 0; index < std::min(ancestors.size(), kMostAncestors); ++index) {
    const std::optional<Node> node = ancestors[index] && !ancestors[index].is_constant()
                                         ? ctx.producer(ancestors[index])
                                         : std::nullopt;
    if (node && is_convolution(*node)) {
      return node->attr<bool>("channels_last");
    }
    for (int input = 0; node && input < node->input_count(); ++input) {
      ancestors.push_back(node->input(input));
    }
  }
  return false;
}

/// The channels-last value of which this is the channels-first view, or an absent one.
Value channels_last_source(const RewriteContext& ctx, Value value) {
  const std::optional<Node> transpose = ctx.producer(value, "transpose");
  const bool found = transpose && value.rank() > 2 &&
                     has_axes(*transpose, to_channels_first(value.rank())) &&
                     follows_channels_last_conv(ctx, transpose->input(0));
  return found ? transpose->input(0) : Value();
}

bool has_channels_last_input(const RewriteContext& ctx) {
  return std::ranges::any_of(ctx.inputs(), [&](Value input) {
    return channels_last_source(ctx, input) && input.rank() == ctx.output().rank();
  });
}

/// A value that broadcasts to a channels-first tensor of this rank, with its channels last.
Value with_channels_last(const RewriteContext& ctx, Value value, int64_t rank) {
  if (!value || value.rank() == 0) {
    return value;
  }

  if (value.rank() < rank) {
    Extents missing;
    while (value.rank() + missing.size() < rank) {
      missing.push_back(missing.size());
    }
    value = ctx.call("expand_dims", {value, ctx.integers(missing)});
  } else if (const Value source = channels_last_source(ctx, value)) {
    return source;
  }
  return ctx.call("transpose", {value}, {{"axes", Ints(to_channels_last(rank))}});
}

/// The node's inputs. One that lends only its shape has no elements to transpose, and is replaced.
Values movable_inputs(const RewriteContext& ctx) {
  Values inputs = ctx.inputs();
  if (ctx.op() == "conv_input_gradient" || ctx.op() == "average_pool_gradient") {
    const Value shape = ctx.sizes(inputs.back().shape());
    inputs.back() = ctx.call("broadcast_to", {ctx.scalar(0, inputs.back().dtype()), shape});
  }
  return inputs;
}

Values inputs_with_channels_last(const RewriteContext& ctx) {
  Values inputs = movable_inputs(ctx);
  for (Value& input : inputs) {
    input = with_channels_last(ctx, input, ctx.output().rank());
  }
  return inputs;
}

Value call_again(const RewriteContext& ctx, const Values& inputs, Arguments changes = {}) {
  return ctx.add({.op = std::string(ctx.op()),
                  .inputs = inputs,
                  .arguments = ctx.arguments(std::move(changes)),
                  .version = ctx.version()})[0];
}

/// Replaces the node by a call on channels-last inputs, viewed with its channels first.
void replace_with_channels_last(RewriteContext& ctx, const Values& inputs, Arguments changes = {}) {
  const Value result = call_again(ctx, inputs, std::move(changes));
  const Extents axes = to_channels_first(result.rank());
  ctx.set_output(0, ctx.call("transpose", {result}, {{"axes", Ints(axes)}}));
}

void move_conv_channels(RewriteContext& ctx) {
  if (ctx.attr<bool>("channels_last")) {
    return;
  }

  const int64_t rank = ctx.output().rank();
  Values inputs = movable_inputs(ctx);
  for (int index = 0; index < ctx.input_count(); ++index) {
    if (index != kConvWeight && inputs[index] && inputs[index].rank() == rank) {
      inputs[index] = with_channels_last(ctx, inputs[index], rank);
    }
  }
  replace_with_channels_last(ctx, inputs, {{"channels_last", true}});
}

void sink_through_pool(RewriteContext& ctx) {
  // Indices count in the layout of `x`.
  if (!ctx.attr<bool>("channels_last") && ctx.output_count() == 1 && has_channels_last_input(ctx)) {
    replace_with_channels_last(ctx, inputs_with_channels_last(ctx), {{"channels_last", true}});
  }
}

void sink_through_elementwise(RewriteContext& ctx) {
  if (has_channels_last_input(ctx)) {
    replace_with_channels_last(ctx, inputs_with_channels_last(ctx));
  }
}

void sink_along_axis(RewriteContext& ctx) {
  if (has_channels_last_input(ctx)) {
    const int64_t rank = ctx.output().rank();
    const int64_t axis = to_channels_first(rank)[normalize_axis(ctx.attr<int64_t>("axis"), rank)];
    replace_with_channels_last(ctx, inputs_with_channels_last(ctx), {{"axis", axis}});
  }
}

void sink_through_reduction(RewriteContext& ctx) {
  Values inputs = ctx.inputs();
  inputs[0] = channels_last_source(ctx, ctx.input(0));
  if (!inputs[0] || !ctx.input(1)) {
    return;
  }

  const int64_t rank = inputs[0].rank();
  Extents axes;
  for (const int64_t axis : ctx.input(1).integers()) {
    axes.push_back(to_channels_first(rank)[normalize_axis(axis, rank)]);
  }
  inputs[1] = ctx.integers(axes);

  // Without the channels, or without the spatial axes, both layouts leave the rest in one order.
  const auto is_spatial = [rank](int64_t axis) { return axis > 0 && axis < rank - 1; };
  if (ctx.attr<bool>("keepdims")) {
    replace_with_channels_last(ctx, inputs);
  } else if (std::ranges::count(axes, rank - 1) == 1 ||
             std::ranges::count_if(axes, is_spatial) == rank - 2) {
    ctx.set_output(0, call_again(ctx, inputs));
  }
}

void cancel_layout_change(RewriteContext& ctx) {
  const Value source = channels_last_source(ctx, ctx.input(0));
  if (source && has_axes(ctx, to_channels_last(source.rank()))) {
    ctx.set_output(0, source);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  for (const char* device : {"cpu", "cuda"}) {
    const auto add = [&](auto matched, Rewrite rule) {
      plugin.rewrite("channels_last", matched, rule,
                     {.device = device, .stage = stages::kLayout, .takes_symbols = true});
    };

    add("conv", move_conv_channels);
    add("conv_input_gradient", move_conv_channels);
    for (const char* op :
         {"max_pool", "average_pool", "max_pool_gradient", "average_pool_gradient"}) {
      add(op, sink_through_pool);
    }
    add(OperatorTrait::elementwise, sink_through_elementwise);
    add(OperatorTrait::reduces, sink_through_reduction);
    add(OperatorTrait::along_axis, sink_along_axis);
    add("transpose", cancel_layout_change);
  }
}

}  // namespace tenon::nn
