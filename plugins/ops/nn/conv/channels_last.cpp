// Rules that run convolutions with their channels last. Each is put between two transpositions,
// which are views. The second then sinks through the operators after it until it meets the next
// convolution's first, so that only the ends of a network pay for a copy.
#include <algorithm>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

  // With three axes both transpositions are one, so only a way without any tells the layout.
  const bool is_ambiguous = value.rank() == 3;
  const auto keeps_layout = [](const Node& node) {
    return node.op() != "transpose" && node.output().has_rank() && node.output().rank() == 3;
  };

  Values ancestors = {value};
  for (size_t index = 0; index < std::min(ancestors.size(), kMostAncestors); ++index) {
    const std::optional<Node> node = ancestors[index] && !ancestors[index].is_constant()
                                         ? ctx.producer(ancestors[index])
                                         : std::nullopt;
    if (node && is_convolution(*node)) {
      return node->attr<bool>("channels_last");
    }
    const bool goes_on = node && (!is_ambiguous || keeps_layout(*node));
    for (int input = 0; goes_on && input < node->input_count(); ++input) {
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

Values call_again(const RewriteContext& ctx, const Values& inputs, Arguments changes = {}) {
  return ctx.add({.op = std::string(ctx.op()),
                  .inputs = inputs,
                  .arguments = ctx.arguments(std::move(changes)),
                  .output_count = ctx.output_count(),
                  .version = ctx.version()});
}

/// Replaces the node by a call on channels-last inputs, viewed with its channels first.
void replace_with_channels_last(RewriteContext& ctx, const Values& inputs, Arguments changes = {}) {
  Values results = call_again(ctx, inputs, std::move(changes));
  for (Value& result : results) {
    result = ctx.call("transpose", {result}, {{"axes", Ints(to_channels_first(result.rank()))}});
  }
  ctx.set_outputs(results);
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

/// A rule for a call whose first input alone has a layout. It gets the inputs with that one's
/// channels-last source in its place.
template <void (*kSink)(RewriteContext&, Values& inputs)>
void from_source(RewriteContext& ctx) {
  if (const Value source = channels_last_source(ctx, ctx.input(0))) {
    Values inputs = ctx.inputs();
    inputs[0] = source;
    kSink(ctx, inputs);
  }
}

/// Where some axes of a channels-first tensor go.
Extents moved_axes(Ints axes, int64_t rank) {
  Extents moved;
  for (const int64_t axis : axes) {
    moved.push_back(to_channels_first(rank)[normalize_axis(axis, rank)]);
  }
  return moved;
}

void sink_through_pad(RewriteContext& ctx, Values& inputs) {
  const int64_t rank = inputs[0].rank();
  const std::vector<int64_t> widths = inputs[1].integers();

  std::vector<int64_t> moved;
  for (const int64_t side : {int64_t{0}, rank}) {
    for (const int64_t axis : to_channels_last(rank)) {
      moved.push_back(widths[side + axis]);
    }
  }
  inputs[1] = ctx.integers(moved);
  replace_with_channels_last(ctx, inputs);
}

void sink_through_slice(RewriteContext& ctx, Values& inputs) {
  constexpr int kAxes = 3;
  std::vector<int64_t> axes(inputs[1].shape().count().value());
  std::iota(axes.begin(), axes.end(), 0);

  inputs.resize(std::max<size_t>(inputs.size(), kAxes + 1));
  inputs[kAxes] =
      ctx.integers(moved_axes(inputs[kAxes] ? inputs[kAxes].integers() : axes, inputs[0].rank()));
  replace_with_channels_last(ctx, inputs);
}

void sink_through_split(RewriteContext& ctx, Values& inputs) {
  const Extents axes = moved_axes(Extents{ctx.attr<int64_t>("axis")}, inputs[0].rank());
  replace_with_channels_last(ctx, inputs, {{"axis", axes[0]}});
}

void sink_through_reduction(RewriteContext& ctx, Values& inputs) {
  if (!ctx.input(1)) {
    return;
  }

  const int64_t rank = inputs[0].rank();
  const Extents axes = moved_axes(inputs[1].integers(), rank);
  inputs[1] = ctx.integers(axes);

  // Without the channels, or without the spatial axes, both layouts leave the rest in one order.
  const auto is_spatial = [rank](int64_t axis) { return axis > 0 && axis < rank - 1; };
  if (ctx.attr<bool>("keepdims")) {
    replace_with_channels_last(ctx, inputs);
  } else if (std::ranges::count(axes, rank - 1) == 1 ||
             std::ranges::count_if(axes, is_spatial) == rank - 2) {
    ctx.set_outputs(call_again(ctx, inputs));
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
    add(OperatorTrait::reduces, from_source<sink_through_reduction>);
    add(OperatorTrait::along_axis, sink_along_axis);
    add("pad", from_source<sink_through_pad>);
    add("slice", from_source<sink_through_slice>);
    add("split", from_source<sink_through_split>);
    add("transpose", cancel_layout_change);
  }
}

}  // namespace tenon::nn
