// Rules that absorb the operators after a convolution: into its weight and bias where they are
// constant per channel, and else into its epilogue. One absorbs the padding before it.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "coarse_weights.hpp"
#include "conv.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

constexpr double kNoBound = std::numeric_limits<double>::infinity();

/// A factor in the weights also magnifies terms that cancel, which must not overflow.
constexpr double kMostFactor = 0x1p16;

/// How many of its own roundings a term may lose to a bias, which the sum may yet cancel.
constexpr double kMostLostRoundings = 64;

/// The convolution that makes an input of the node, if nothing else uses it and the node keeps its
/// shape.
std::optional<Node> absorbing_conv(const RewriteContext& ctx, int input) {
  const std::optional<Node> conv = ctx.sole_producer(ctx.input(input), "conv");
  return conv && surely_equal(conv->output().shape(), ctx.output().shape()) ? conv : std::nullopt;
}

/// Whether a value that broadcasts to a convolution's output varies only from filter to filter.
bool is_per_filter(Value value, const Node& conv) {
  const int64_t rank = conv.output().rank();
  const Shape shape = value.shape();
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    if (!shape[axis].is(1) && axis + rank - shape.rank() != channel_axis(conv, rank)) {
      return false;
    }
  }
  return true;
}

/// Whether a filter can take in a factor, at no more cost than the rounding of its weights.
template <typename T>
bool takes_factor(std::span<const T> filter, double factor) {
  using Limits = std::numeric_limits<T>;
  if (!(std::abs(factor) >= Limits::min() && std::abs(factor) <= kMostFactor)) {
    return false;
  }

  const auto least = static_cast<T>(Limits::min() / std::abs(factor));
  const auto most = static_cast<T>(Limits::max() / std::max(2 * std::abs(factor), 1.0));
  int misfits = 0;
  for (const T weight : filter) {
    misfits |= int{weight != 0} & (int{std::abs(weight) < least} | int{std::abs(weight) > most});
  }

  // Sums over whole weights are exact, and only a power of two keeps them so.
  int exponent = 0;
  return misfits == 0 && (std::abs(std::frexp(factor, &exponent)) == 0.5 || !is_coarse(filter));
}

/// Whether a convolution's weight can take in the call's factors or divisors.
template <typename T>
bool takes_factors(const RewriteContext& ctx, Value weight, Value constant) {
  const TensorView filters = weight.read();
  const TensorView numbers = constant.read();
  const int64_t depth = filters.count(1, filters.rank());
  for (int64_t filter = 0; filter < filters.size(0); ++filter) {
    const auto number = numbers.item<double>(filter % numbers.count());
    const std::span<const T> weights(filters.data<T>() + (filter * depth), depth);
    if (!takes_factor(weights, ctx.op() == "divide" ? 1 / number : number)) {
      return false;
    }
  }
  return true;
}

template <typename T>
bool is_finite(Value constant) {
  return std::ranges::all_of(constant.read().elements<T>(), [](T x) { return std::isfinite(x); });
}

/// Whether a bias can take in the call's terms. One below 1 may lose as much as 1 would, since
/// trained networks are full of tiny terms beside everyday biases.
template <typename T>
bool takes_terms(const RewriteContext& ctx, Value bias, Value constant) {
  const TensorView biases = bias.read();
  const TensorView numbers = constant.read();
  const T sign = ctx.op() == "subtract" ? -1 : 1;
  for (int64_t filter = 0; filter < biases.count(); ++filter) {
    const T before = biases.data<T>()[filter];
    const T term = sign * numbers.data<T>()[filter % numbers.count()];
    const T lost = term - ((before + term) - before);
    const T rounding = std::numeric_limits<T>::epsilon() * std::max(std::abs(term), T{1});
    if (std::abs(lost) > kMostLostRoundings * rounding) {
      return false;
    }
  }
  return true;
}

/// Moves arithmetic between a convolution on `side` and one constant per filter into its inputs.
bool fold_per_filter(RewriteContext& ctx, int side) {
  const std::optional<Node> conv = absorbing_conv(ctx, side);
  const Value constant = ctx.input(1 - side);
  if (!conv || is_clipped(*conv) || !constant.is_constant() || !is_per_filter(constant, *conv)) {
    return false;
  }

  const std::string op(ctx.op());
  const bool scales = op == "multiply" || op == "divide";
  Value weight = conv->input(kConvWeight);
  Value bias = conv->input(kConvBias);
  const Value residual = conv->input(kConvResidual);
  if (residual || (scales && !weight.is_constant()) || (bias && !bias.is_constant())) {
    return false;
  }

  // A 16-bit convolution sums in float32, and would lose most digits to rounding its inputs again.
  const bool rounds = scales || bias;
  const DType dtype = weight.dtype();
  if (rounds && kHalves.contains(dtype)) {
    return false;
  }
  const bool is_single = dtype == DType::float32;
  if (scales &&
      !(is_single ? takes_factors<float> : takes_factors<double>)(ctx, weight, constant)) {
    return false;
  }
  if (!scales && bias &&
      !(is_single ? takes_terms<float> : takes_terms<double>)(ctx, bias, constant)) {
    return false;
  }

  // The constant along the first axis of a tensor of this rank.
  const auto leading = [&](int64_t rank) {
    Extents shape{constant.shape().count().value()};
    shape.resize(rank, 1);
    return ctx.call("reshape", {constant, ctx.integers(shape)});
  };
  if (scales) {
    weight = ctx.call(op, {weight, leading(weight.rank())});
  } else if (!bias) {
    const Value filters = ctx.integers(Extents{weight.shape()[0].value()});
    bias = ctx.call("zeros", {filters}, {{"dtype", weight.dtype()}});
  }
  if (bias) {
    bias = ctx.call(op, {bias, leading(1)});
  }
  if (rounds && bias && !(is_single ? is_finite<float> : is_finite<double>)(bias)) {
    return false;
  }

  ctx.set_output(0, ctx.call("conv", {conv->input(kConvX), weight, bias}, conv->arguments()));
  return true;
}

void fold_from_left(RewriteContext& ctx) { fold_per_filter(ctx, 0); }

void fold_from_either_side(RewriteContext& ctx) {
  if (!fold_per_filter(ctx, 0)) {
    fold_per_filter(ctx, 1);
  }
}

void fuse_conv_residual(RewriteContext& ctx) {
  for (const int side : {0, 1}) {
    const std::optional<Node> conv = absorbing_conv(ctx, side);
    const Value residual = ctx.input(1 - side);
    if (conv && !is_clipped(*conv) && !conv->input(kConvResidual) &&
        surely_equal(residual.shape(), ctx.output().shape())) {
      const Values inputs = {conv->input(kConvX), conv->input(kConvWeight), conv->input(kConvBias),
                             residual};
      ctx.set_output(0, ctx.call("conv", inputs, conv->arguments()));
      return;
    }
  }
}

/// Clipping twice is clipping once, to the first bounds as the second clip them.
void fuse_conv_bounds(RewriteContext& ctx, const Node& conv, double low, double high) {
  const auto clipped = [&](const char* bound) {
    return Argument(bound, std::min(std::max(conv.attr<double>(bound), low), high));
  };
  ctx.set_output(
      0, ctx.call("conv", conv.inputs(), conv.arguments({clipped("low"), clipped("high")})));
}

void fuse_conv_relu(RewriteContext& ctx) {
  if (const std::optional<Node> conv = absorbing_conv(ctx, 0)) {
    fuse_conv_bounds(ctx, *conv, 0, kNoBound);
  }
}

/// The number that a constant bound holds. For any other, the rule declines.
double constant_bound(Value bound) {
  if (!bound.is_constant() || !bound.shape().count().is(1)) {
    decline();
  }
  const auto number = bound.read().item<double>();
  if (std::isnan(number)) {
    decline();
  }
  return number;
}

void fuse_conv_clip(RewriteContext& ctx) {
  if (const std::optional<Node> conv = absorbing_conv(ctx, 0)) {
    fuse_conv_bounds(ctx, *conv, constant_bound(ctx.input(1)), constant_bound(ctx.input(2)));
  }
}

/// Zeros around the spatial axes are a convolution's own padding, which costs nothing.
void fuse_conv_padding(RewriteContext& ctx) {
  const std::optional<Node> pad = ctx.sole_producer(ctx.input(kConvX), "pad");
  if (!pad || pad->attr<std::string_view>("mode") != "constant" || !has_explicit_padding(ctx) ||
      (pad->input(2) && constant_bound(pad->input(2)) != 0) ||
      pad->input(0).dtype() != ctx.output().dtype()) {
    return;
  }

  const int64_t rank = ctx.output().rank();
  const std::vector<int64_t> widths = pad->input(1).integers();
  std::vector<int64_t> pads;
  for (int64_t place = 0; place < 2 * rank; ++place) {
    if (place % rank != 0 && place % rank != channel_axis(ctx, rank)) {
      const Dim own = list_entry(ctx, "pads", 2 * (rank - 2), std::ssize(pads), 0);
      pads.push_back((own + widths[place]).value());
    } else if (widths[place] != 0) {
      return;
    }
  }

  Values inputs = ctx.inputs();
  inputs[kConvX] = pad->input(0);
  ctx.set_output(0, ctx.call("conv", inputs, ctx.arguments({{"pads", Ints(pads)}})));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.rewrite("fold_add_into_conv", "add", fold_from_either_side,
                 {.stage = stages::kRecognition, .takes_symbols = true});
  plugin.rewrite("fold_multiply_into_conv", "multiply", fold_from_either_side,
                 {.stage = stages::kRecognition, .takes_symbols = true});
  plugin.rewrite("fold_subtract_into_conv", "subtract", fold_from_left,
                 {.stage = stages::kRecognition, .takes_symbols = true});
  plugin.rewrite("fold_divide_into_conv", "divide", fold_from_left,
                 {.stage = stages::kRecognition, .takes_symbols = true});

  plugin.rewrite("fuse_conv_padding", "conv", fuse_conv_padding,
                 {.stage = stages::kEpilogue, .takes_symbols = true});
  plugin.rewrite("fuse_conv_residual", "add", fuse_conv_residual,
                 {.stage = stages::kEpilogue, .takes_symbols = true});
  plugin.rewrite("fuse_conv_relu", "relu", fuse_conv_relu,
                 {.stage = stages::kEpilogue, .takes_symbols = true});
  plugin.rewrite("fuse_conv_clip", "clip", fuse_conv_clip,
                 {.stage = stages::kEpilogue, .takes_symbols = true});
}

}  // namespace tenon::nn
