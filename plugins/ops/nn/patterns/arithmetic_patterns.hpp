#pragma once

#include <optional>
#include <tenon/sdk/build_context.hpp>

/// Reads arithmetic in a graph by its meaning, however an exporter has spelt or ordered it.
namespace tenon::nn {

/// The number in a floating-point constant of one element.
std::optional<double> constant_number(sdk::Value value);

/// A number times some values.
struct Factors {
  double coefficient = 1;
  sdk::Values values = {};
};

/// Takes a value apart along multiplications, small powers and divisions by numbers, as far as
/// nothing else uses their results. Any value is at least its own single factor.
Factors factors_of(const sdk::RewriteContext& ctx, sdk::Value value);

/// The same for the output of a node, however often that is used.
std::optional<Factors> factors_of(const sdk::RewriteContext& ctx, const sdk::Node& node);

/// A value plus a number.
struct Shifted {
  sdk::Value value;
  double number;
};

/// The operands of an addition of a number, whose result has no other use than `sum`.
std::optional<Shifted> as_shifted(const sdk::RewriteContext& ctx, sdk::Value sum);

/// Whether two values have one dtype and shape.
bool have_same_type(sdk::Value left, sdk::Value right);

}  // namespace tenon::nn
