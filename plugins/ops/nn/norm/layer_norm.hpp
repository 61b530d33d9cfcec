/// What `layer_norm` shares with `rms_norm`, which subtracts no mean and has no bias.
#pragma once

#include <cstdint>
#include <optional>
#include <tenon/plugin.hpp>

namespace tenon::nn {

enum class Centering : uint8_t { none, on_mean };

void layer_norm_shape(sdk::ShapeContext& ctx);
void decompose_layer_norm(sdk::DecomposeContext& ctx, Centering centering);
void run_layer_norm(sdk::KernelContext& ctx, Centering centering);

/// Where some distinct axes start, if they are the last ones of `rank`.
std::optional<int64_t> first_of_trailing(sdk::Value axes, int64_t rank);

/// The mean square over all axes from `axis` on, plus `epsilon`.
struct Spread {
  int64_t axis;
  double epsilon;
};

/// Reads `value` as that of `x`.
std::optional<Spread> as_spread(const sdk::RewriteContext& ctx, sdk::Value value, sdk::Value x);

/// Makes one operand of the call the input `slot` of the norm `op` that makes the other, if that
/// has none from there on.
void absorb_into_norm(sdk::RewriteContext& ctx, const char* op, int slot);

}  // namespace tenon::nn
