/// Follows the elements of small integer tensors through inference, as exporters compute shapes
/// with elementwise operators.
#pragma once

#include <tenon/plugin.hpp>

namespace tenon::elementwise {

/// An element of the result, from one of each input. It may give `Dim::unknown()`, or fail as
/// arithmetic on dims does, which means the same.
using ContentsRule = sdk::Dim (*)(sdk::Dims operands);

/// Given the output's shape, states its elements if it is small and the inputs are integers or
/// bools. Those that might wrap in `dtype` stay unknown. By default that is the inputs' promoted
/// dtype.
void follow_contents(sdk::ShapeContext& ctx, ContentsRule rule,
                     sdk::DType dtype = sdk::DType::unknown);

/// A shape hook that broadcasts the inputs, and follows their contents.
template <ContentsRule kRule>
void following(sdk::ShapeContext& ctx) {
  sdk::broadcast_inputs(ctx);
  if (ctx.tracks_contents()) [[unlikely]] {
    follow_contents(ctx, kRule);
  }
}

/// A bool that is surely true, surely false, or else unknown.
inline sdk::Dim verdict(bool surely_true, bool surely_false) {
  return surely_true || surely_false ? sdk::Dim(surely_true ? 1 : 0) : sdk::Dim::unknown();
}

/// An integer as a bool.
inline sdk::Dim truth_of(sdk::Dim element) {
  return verdict(surely_different(element, 0), element.is(0));
}

/// Whether `left <= right` whatever their symbols stand for.
bool surely_at_most(sdk::Dim left, sdk::Dim right);

}  // namespace tenon::elementwise
