#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

#include "window/window.hpp"

/// `conv` is linear in its data and in its weight. With `conv_input_gradient` and
/// `conv_weight_gradient` it forms a set in which each one's gradients are the other two.
namespace tenon::nn {

/// The inputs of `conv`.
enum ConvInput : int { kConvX, kConvWeight, kConvBias, kConvResidual };

/// The priorities of the CPU kernels. None is above the default, so another plugin's 1 beats all.
enum ConvPriority : int {
  kLoopPriority = -4,
  kOneDnnPriority = -3,
  kDirectPriority = -2,
  kDepthwisePriority = -1,
  kWinogradPriority = 0,
};

/// The sizes of one convolution of `x` to `y`, whichever tensor the call computes.
struct Convolution {
  Convolution(const sdk::Attributes& call, sdk::Ints x, sdk::Ints weight, sdk::Ints y);

  Window window;
  int64_t batch;
  int64_t channels;
  int64_t filters;
  int64_t groups;
  bool channels_last;
};

/// The bounds that `conv` puts on its results.
template <typename T>
struct Clip {
  explicit Clip(const sdk::Attributes& call)
      : low(call.attr<T>("low")), high(call.attr<T>("high")) {}

  /// A NaN stays.
  T operator()(T value) const {
    value = value < low ? low : value;
    return value > high ? high : value;
  }

  T low;
  T high;
};

/// Whether a call of `conv` has a finite bound.
bool is_clipped(const sdk::Attributes& conv);

/// Declares the attributes of windows, and `groups`.
sdk::OperatorBuilder& add_conv_attributes(sdk::OperatorBuilder& op);

/// Declares the inputs, output and attributes of `conv`. `dtypes` are those of all but the weight.
sdk::OperatorBuilder& add_conv_schema(sdk::OperatorBuilder& op, sdk::DTypeSet dtypes);

void conv_shape(sdk::ShapeContext& ctx);

/// A call's values of the attributes of windows and `groups`, with `changes` in place of those of
/// the same name.
sdk::Arguments conv_arguments(const sdk::Node& call, const sdk::Arguments& changes = {});

/// States that the data and the weight have one rank, which either may tell.
void unify_conv_ranks(sdk::ShapeContext& ctx, int x_input, int weight_input);

/// Rejects a number of channels or filters that `groups` does not divide.
void require_whole_groups(const sdk::Attributes& call, sdk::Dim count, const char* what);

/// The shape of the convolution of two inputs, which it relates to each other.
sdk::Shape convolved_shape(sdk::ShapeContext& ctx, int x_input, int weight_input);

/// The sum of a batch over all but its channel axis.
sdk::Value sum_per_channel(const sdk::BuildContext& ctx, sdk::Value batch);

}  // namespace tenon::nn
