#include <algorithm>
#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

enum PadInput : uint8_t { kPadded, kPadWidths, kPadValue, kPadAxes };

/// The axes that the widths are for: those that the call lists, or else all.
Extents padded_axes(bool is_listed, Ints listed, int64_t rank) {
  Extents axes;
  AxisSet seen;
  for (int64_t index = 0; index < (is_listed ? std::ssize(listed) : rank); ++index) {
    axes.push_back(seen.insert(is_listed ? listed[index] : index, rank));
  }
  return axes;
}

void signed_pad_shape(ShapeContext& ctx) {
  if (ctx.has_input(kPadValue)) {
    ctx.unify_input(kPadValue, {}, "'value' must have rank 0");
  }

  Shape padded = ctx.input(kPadded);
  ctx.set_output(0, Shape::filled(padded.rank(), Dim::unknown()));

  const bool is_listed = ctx.has_input(kPadAxes);
  const Extents listed = is_listed ? Shape(ctx.integers(kPadAxes)).extents() : Extents();
  const Extents axes = padded_axes(is_listed, listed, padded.rank());
  ctx.unify_input(kPadWidths, {2 * axes.size()},
                  "'widths' must be a vector of two numbers for each axis");

  const Dims widths = ctx.integers(kPadWidths);
  bool lacks_border = false;
  for (int64_t index = 0; index < axes.size(); ++index) {
    Dim& size = padded[axes[index]];
    const Dim kept = size + min(widths[index], 0) + min(widths[axes.size() + index], 0);
    lacks_border = lacks_border || surely_less(kept, 1);
    size = size + widths[index] + widths[axes.size() + index];
    require(!surely_less(size, 0), "more is cropped from axis ", axes[index], " than it has");
  }
  require(!lacks_border || ctx.attr<std::string_view>("mode") == "constant" ||
              !std::ranges::all_of(padded, [](Dim size) { return surely_less(0, size); }),
          "only a constant can pad an empty axis");
  ctx.set_output(0, padded);
}

/// Crops first and then pads, so that a border repeats only what is kept.
void signed_pad_decomposition(DecomposeContext& ctx) {
  const Shape sizes = ctx.input(kPadded).shape();
  const std::vector<int64_t> given = ctx.input(kPadWidths).integers();
  const Value listed = ctx.input(kPadAxes);
  const Extents axes = padded_axes(
      static_cast<bool>(listed), listed ? listed.integers() : std::vector<int64_t>(), sizes.size());

  Shape starts = Shape::filled(sizes.rank(), 0);
  Shape stops = sizes;
  std::vector<int64_t> widths(2 * sizes.rank(), 0);
  for (int64_t index = 0; index < axes.size(); ++index) {
    const int64_t axis = axes[index];
    const int64_t before = given[index];
    const int64_t after = given[axes.size() + index];

    // Only an axis that is cropped needs its size as a number.
    int64_t added = (Dim(before) + after).value();
    if (before < 0 || after < 0) {
      const int64_t size = sizes[axis].value();
      const int64_t start = -std::clamp<int64_t>(before, -size, 0);
      const int64_t stop = size + std::clamp<int64_t>(after, start - size, 0);
      starts[axis] = start;
      stops[axis] = stop;
      added += size - (stop - start);
    }
    widths[axis] = std::clamp<int64_t>(before, 0, added);
    widths[sizes.rank() + axis] = added - widths[axis];
  }

  const Value cropped =
      ctx.call("slice", {ctx.input(kPadded), ctx.sizes(starts), ctx.sizes(stops)});
  ctx.set_output(
      0, ctx.call("pad", {cropped, ctx.integers(widths), ctx.input(kPadValue)}, ctx.arguments()));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.pad", signed_pad_shape, same_dtype)
      .doc("Pads the given axes, or else all, and crops where a width is negative.")
      .example("[1., 2., 3.], [-1, 1]", "[2., 3., 0.]")
      .input("x")
      .contents_input("widths")
      .input("value")
      .optional()
      .contents_input("axes")
      .optional()
      .output("padded")
      .attr("mode", "constant")
      .choices("constant|edge|reflect|wrap")
      .decompose(signed_pad_decomposition);
}

}  // namespace tenon::onnx_format
