// Batch normalisation, with stored statistics and with those of the batch. The first
// decomposes into arithmetic that fuses, or folds into a convolution before it.
#include <cmath>
#include <numerics/norms.hpp>
#include <numerics/precision.hpp>
#include <numerics/scaling.hpp>
#include <optional>
#include <tenon/plugin.hpp>

namespace tenon::nn {
namespace {

using namespace sdk;

enum BatchNormInput : int { kNormX, kNormScale, kNormBias, kNormMean, kNormVariance };

void batch_norm_shape(ShapeContext& ctx) {
  constexpr const char* kRule =
      "'scale', 'bias', 'mean' and 'variance' must each have one element per channel of 'x'";

  const Shape x = ctx.input(kNormX);
  const auto axis = ctx.attr<int64_t>("axis");
  Shape channels{x.at(axis)};
  for (int input = kNormScale; input <= kNormVariance; ++input) {
    channels = ctx.unify_input(input, channels, kRule);
  }
  ctx.set_output(0, x.with_size(axis, channels[0]));
  ctx.set_output(1, channels);
  ctx.set_output(2, channels);
}

/// The statistics never widen `x`, and keep their own dtypes. All work is in at least float32.
void batch_norm_dtype(DTypeContext& ctx) {
  ctx.set_output(0, ctx.input(kNormX));
  ctx.set_output(1, ctx.input(kNormMean));
  ctx.set_output(2, ctx.input(kNormVariance));
}

/// A call's inputs in the dtype of its arithmetic, and the moves between `x` and its channels.
class Channels {
 public:
  explicit Channels(DecomposeContext& ctx)
      : ctx_(&ctx), dtype_(promote(ctx.input(kNormX).dtype(), DType::float32)) {
    const int64_t rank = ctx.input(kNormX).rank();
    const int64_t channel_axis = normalize_axis(ctx.attr<int64_t>("axis"), rank);
    for (int64_t axis = 0; axis < rank; ++axis) {
      if (axis != channel_axis) {
        other_axes_.push_back(axis);
      }
    }
  }

  [[nodiscard]] Value input(BatchNormInput index) const {
    return numerics::in_dtype(ctx_->input(index), dtype_);
  }

  void set_output(int index, Value value) const {
    ctx_->set_output(index, numerics::in_dtype(value, ctx_->output(index).dtype()));
  }

  /// A vector as a tensor that broadcasts to `x`.
  [[nodiscard]] Value spread(Value vector) const {
    return ctx_->call("expand_dims", {vector, ctx_->integers(other_axes_)});
  }

  /// The reverse, for a statistic of the batch.
  [[nodiscard]] Value gathered(Value statistic) const {
    return ctx_->call("squeeze", {statistic, ctx_->integers(other_axes_)});
  }

  [[nodiscard]] numerics::Standardized standardized() const {
    return numerics::standardize(input(kNormX), ctx_->integers(other_axes_),
                                 ctx_->attr<double>("epsilon"));
  }

  /// How many elements each channel has. The sizes may be symbols.
  [[nodiscard]] Value count() const {
    const Value shape = ctx_->call("shape", {ctx_->input(kNormX)});
    return numerics::in_dtype(
        ctx_->call("prod", {ctx_->call("take", {shape, ctx_->integers(other_axes_)})}), dtype_);
  }

 private:
  DecomposeContext* ctx_;
  DType dtype_;
  Extents other_axes_;
};

/// For each channel, a power of two by which to multiply `x` and the mean, so that their difference
/// and `scale / root` stay in range. It is 1 for everyday statistics.
Value range_factor(Value scale, Value mean, Value root) {
  using namespace numerics;
  const Builder builder = scale.owner();
  const double limit = -std::log2(least_normal(scale)) - 4;
  const Value magnitude = builder.call("abs", {replaced(scale, is_zero(scale), 1)});
  const Value exponent = exponent_of(magnitude) - exponent_of(root);
  const Value excess = exponent - clipped(exponent, -limit, limit);

  // A mean below the rounding of the greatest number takes no difference out of range.
  const double harmless =
      greatest_finite(mean) * (mean.dtype() == DType::float64 ? 0x1p-55 : 0x1p-26);
  const Value is_far =
      builder.call("greater", {builder.call("abs", {mean}), number_like(mean, harmless)});
  return two_to_the(builder.call("where", {is_far, clipped(excess, -INFINITY, -1), excess}));
}

bool is_known_as_ones(Value vector) {
  const std::optional<TensorView> known = vector.is_constant() ? vector.try_read() : std::nullopt;
  for (int64_t index = 0; known && index < known->count(); ++index) {
    if (known->item<double>(index) != 1) {
      return false;
    }
  }
  return known.has_value();
}

void decompose_batch_norm(DecomposeContext& ctx) {
  const Channels channels(ctx);
  const Value scale = channels.input(kNormScale);
  const Value x = channels.input(kNormX);
  const Value mean = channels.input(kNormMean);
  const Value root =
      ctx.call("sqrt", {channels.input(kNormVariance) + ctx.attr<double>("epsilon")});

  // Only the plain form folds into a convolution.
  const Value early = range_factor(scale, mean, root);
  const Value deviations =
      is_known_as_ones(early)
          ? x - channels.spread(mean)
          : ctx.call("scale_subtract", {x, channels.spread(early), channels.spread(mean * early)});
  const Value factor = scale / (root * early);
  channels.set_output(
      0, (deviations * channels.spread(factor)) + channels.spread(channels.input(kNormBias)));
}

void decompose_batch_norm_training(DecomposeContext& ctx) {
  const Channels channels(ctx);
  const numerics::Standardized batch = channels.standardized();
  channels.set_output(0, (batch.values * channels.spread(channels.input(kNormScale))) +
                             channels.spread(channels.input(kNormBias)));

  // An empty batch has no statistics, and leaves the stored ones as they are.
  const auto momentum = ctx.attr<double>("momentum");
  const Value count = channels.count();
  const auto updated = [&](Value old, Value current) {
    const Value moved = (old * momentum) + (channels.gathered(current) * (1 - momentum));
    return ctx.call("where", {numerics::is_zero(count), old, moved});
  };
  const Value estimate = ctx.attr<bool>("unbiased")
                             ? batch.variance * (count / numerics::clipped(count - 1, 1, INFINITY))
                             : batch.variance;
  channels.set_output(1, updated(channels.input(kNormMean), batch.mean));
  channels.set_output(2, updated(channels.input(kNormVariance), estimate));
}

OperatorBuilder& add_batch_norm(Plugin& plugin, const char* name) {
  return plugin.op(name, batch_norm_shape, batch_norm_dtype)
      .input("x", kFloats)
      .input("scale", kFloats)
      .input("bias", kFloats)
      .input("mean", kFloats)
      .input("variance", kFloats)
      .output("normalized")
      .attr("epsilon", 1e-5)
      .range(0)
      .attr("axis", 1);
}

}  // namespace

TENON_REGISTER(plugin) {
  add_batch_norm(plugin, "batch_norm")
      .doc("Normalises each channel by its stored mean and variance, then scales and shifts it.")
      .example("[[1., 8.], [3., 2.]], [2., 1.], [0., 10.], [1., 4.], [1., 4.], epsilon=0.",
               "[[0., 12.], [4., 9.]]")
      .decompose(decompose_batch_norm);

  add_batch_norm(plugin, "batch_norm_training")
      .doc("Normalises each channel by the batch's statistics, and moves the stored ones to them.")
      .example("[[1.], [5.]], [2.], [10.], [1.], [2.], epsilon=0., momentum=0.5",
               "[[8.], [12.]], [2.], [3.]")
      .output("new_mean")
      .output("new_variance")
      .attr("momentum", 0.9)
      .range(0, 1)
      .attr("unbiased", false)
      .decompose(decompose_batch_norm_training);
}

}  // namespace tenon::nn
