#include "window.hpp"

#include <string_view>

namespace tenon::nn {

using namespace sdk;

namespace {

Dim window_count(const WindowAxis& steps, Dim input, Dim span, bool ceil_mode) {
  const Dim padded = input + steps.before + steps.after;
  const Dim count = ceil_mode ? min(ceil_divide(padded - span, steps.stride) + 1,
                                    ceil_divide(input + steps.before, steps.stride))
                              : floor_divide(padded - span, steps.stride) + 1;

  // Only an empty axis may have no windows: elsewhere that is a mistake worth reporting.
  const bool too_large = input.is_known() && surely_less(count, input.is(0) ? 0 : 1);
  require(!too_large, "a window that spans ", span, " does not fit in a padded size of ", padded);
  return count;
}

}  // namespace

Window::Window(const Attributes& call, Ints x, Ints output, Ints sizes)
    : tap_count(product(sizes)) {
  const int64_t rank = std::ssize(sizes);
  x = x.subspan(first_spatial_axis(call), rank);
  output = output.subspan(first_spatial_axis(call), rank);
  input_pixels = product(x);
  output_pixels = product(output);
  output_rows = product(output.first(rank - 1));

  axes.reserve(rank);
  for (int64_t index = 0; index < rank; ++index) {
    WindowAxis& axis = axes.emplace_back(declared_axis(call, index, rank));
    axis.input = x[index];
    axis.output = output[index];
    axis.size = sizes[index];

    if (!has_explicit_padding(call)) {
      const Dim reach =
          (Dim(axis.output - 1) * axis.stride) + window_span(axis.size, axis.dilation);
      const int64_t total = max(reach - axis.input, 0).value();
      axis.before = padding_before(call, total);
      axis.after = total - axis.before;
    }

    // A dilation that is never used may be of any size, and would only overflow.
    axis.dilation = axis.size == 1 ? 1 : axis.dilation;
  }
}

OperatorBuilder& add_window_attributes(OperatorBuilder& op, bool may_crop) {
  op.attr("strides", Ints()).range(1).attr("pads", Ints());
  if (!may_crop) {
    op.range(0);
  }
  return op.attr("dilations", Ints())
      .range(1)
      .attr("padding", "explicit")
      .choices("explicit|same_upper|same_lower")
      .attr("channels_last", false);
}

int64_t list_entry(const Attributes& call, const char* name, int64_t length, int64_t index,
                   int64_t if_empty) {
  const Ints list = call.attr<Ints>(name);
  require(list.empty() || std::ssize(list) == length, "'", name, "' has length ", list.size(),
          ", but must have length ", length, " or be empty");
  require(list.empty() || Dim(list[index]).is_known(), "'", name, "' is out of range");
  return list.empty() ? if_empty : list[index];
}

WindowAxis declared_axis(const Attributes& call, int64_t axis, int64_t rank) {
  const WindowAxis steps{.stride = list_entry(call, "strides", rank, axis, 1),
                         .dilation = list_entry(call, "dilations", rank, axis, 1),
                         .before = list_entry(call, "pads", 2 * rank, axis, 0),
                         .after = list_entry(call, "pads", 2 * rank, rank + axis, 0)};
  require((steps.before == 0 && steps.after == 0) || has_explicit_padding(call),
          "'pads' may only be given where 'padding' is explicit");
  return steps;
}

bool has_explicit_padding(const Attributes& call) {
  return call.attr<std::string_view>("padding") == "explicit";
}

int64_t padding_before(const Attributes& call, int64_t total) {
  return call.attr<std::string_view>("padding") == "same_upper" ? total / 2 : total - (total / 2);
}

Dim window_span(Dim size, int64_t dilation) {
  require(!surely_less(size, 1), "a window must have a size of at least 1 on each axis");
  return ((size - 1) * dilation) + 1;
}

int64_t channel_axis(const Attributes& call, int64_t rank) {
  return call.attr<bool>("channels_last") ? rank - 1 : 1;
}

int64_t first_spatial_axis(const Attributes& call) {
  return call.attr<bool>("channels_last") ? 1 : 2;
}

Shape windowed_shape(const Attributes& call, const Shape& x, const Shape& sizes, bool ceil_mode) {
  Shape result = x;
  for (int64_t axis = 0; axis < sizes.rank(); ++axis) {
    const WindowAxis steps = declared_axis(call, axis, sizes.rank());
    const Dim span = window_span(sizes[axis], steps.dilation);
    Dim& size = result[first_spatial_axis(call) + axis];
    size = has_explicit_padding(call) ? window_count(steps, size, span, ceil_mode)
                                      : ceil_divide(size, steps.stride);
  }
  return result;
}

}  // namespace tenon::nn
