#include "slicing.hpp"

#include <algorithm>

#include "inputs.hpp"

namespace tenon::layout {
namespace {

/// A bound or step this large passes the end of any axis whose size is a symbol.
constexpr int64_t kPastAnyEnd = int64_t{1} << 62;

/// The indices that a slice selects.
struct IndexRange {
  int64_t first;
  int64_t count;
};

IndexRange selected_indices(int64_t size, int64_t start, int64_t stop, int64_t step) {
  if (step < 0) {
    // The same elements of the reversed axis, where index i is called -1 - i.
    const int64_t forward_step = -std::max(step, -INT64_MAX);
    const IndexRange mirrored = selected_indices(size, -1 - start, -1 - stop, forward_step);
    return {.first = size - 1 - mirrored.first, .count = mirrored.count};
  }

  const auto place = [size](int64_t bound) {
    return bound < 0 ? std::max<int64_t>(bound + size, 0) : std::min(bound, size);
  };
  const int64_t span = place(stop) - place(start);
  return {.first = place(start), .count = span > 0 ? ((span - 1) / step) + 1 : 0};
}

Dim within_reach(Dim number) {
  return number.is_known() ? Dim(std::clamp(number.value(), -kPastAnyEnd - 1, kPastAnyEnd))
                           : number;
}

bool counts_from_start(Dim bound) { return bounds_of(bound).lowest >= 0; }
bool counts_from_end(Dim bound) { return bounds_of(bound).highest < 0; }

/// The length of `start:stop`. Each bound is clamped only where that can matter, which keeps the
/// expression short: `1:` of N is max(N - 1, 0), and `-3:` is min(N, 3).
Dim symbolic_span(Dim size, Dim start, Dim stop) {
  if (start.is(kPastAnyEnd) || stop.is(-kPastAnyEnd - 1)) {
    return 0;
  }

  Dim end = Dim::unknown();
  if (counts_from_start(stop)) {
    end = stop.is(kPastAnyEnd) ? size : min(stop, size);
  } else if (counts_from_end(stop)) {
    end = size + stop;
  }

  Dim span = Dim::unknown();
  if (counts_from_start(start)) {
    span = end - start;
  } else if (counts_from_end(start)) {
    span = start.is(-kPastAnyEnd - 1) ? end : min(end, end - size - start);
  }
  return counts_from_start(span) ? span : max(span, 0);
}

Dim sliced_size(Dim size, const AxisSlice<Dim>& slice) {
  if (size.is_known() && slice.start.is_known() && slice.stop.is_known() && slice.step.is_known()) {
    return selected_indices(size.value(), slice.start.value(), slice.stop.value(),
                            slice.step.value())
        .count;
  }
  if (!slice.step.is_known() || surely_less(kPastAnyEnd, size)) {
    return Dim::unknown();
  }

  const Dim start = within_reach(slice.start);
  const Dim stop = within_reach(slice.stop);
  const int64_t step = within_reach(slice.step).value();
  const Dim span =
      step > 0 ? symbolic_span(size, start, stop) : symbolic_span(size, -1 - start, -1 - stop);

  const int64_t distance = step > 0 ? step : -step;
  return distance >= kPastAnyEnd ? min(span, 1) : ceil_divide(span, distance);
}

}  // namespace

Slices<Dim> read_slices(const ShapeContext& ctx, int first, int64_t rank) {
  const Dims starts = list_input(ctx, first, "starts");
  const auto matching_list = [&](int index, const char* name) {
    if (!ctx.has_input(index)) {
      return Dims();
    }
    const Dims list = list_input(ctx, index, name);
    require(list.size() == starts.size(), "'", name, "' must be as long as 'starts'\n", list.size(),
            " is not ", starts.size());
    return list;
  };
  const Dims stops = matching_list(first + 1, "stops");
  const Dims axes = matching_list(first + 2, "axes");
  const Dims steps = matching_list(first + 3, "steps");

  Slices<Dim> slices;
  AxisSet seen;
  for (int64_t index = 0; index < std::ssize(starts); ++index) {
    const int64_t axis = seen.insert(axes.empty() ? index : axes[index].value(), rank);
    const Dim step = steps.empty() ? Dim(1) : steps[index];
    require(!step.is(0), "a step must not be 0");
    slices.push_back({.axis = axis, .start = starts[index], .stop = stops[index], .step = step});
  }
  return slices;
}

Slices<int64_t> read_slices(const TensorContext& ctx, int first, int64_t rank) {
  const Extents starts = ctx.integers(first);
  const Extents stops = ctx.integers(first + 1);
  const Extents axes = ctx.has_input(first + 2) ? ctx.integers(first + 2) : Extents();
  const Extents steps = ctx.has_input(first + 3) ? ctx.integers(first + 3) : Extents();

  Slices<int64_t> slices;
  for (int64_t index = 0; index < starts.size(); ++index) {
    slices.push_back({.axis = axes.empty() ? index : normalize_axis(axes[index], rank),
                      .start = starts[index],
                      .stop = stops[index],
                      .step = steps.empty() ? 1 : steps[index]});
  }
  return slices;
}

Shape sliced_shape(const Shape& shape, const Slices<Dim>& slices) {
  Shape sliced = shape;
  for (const AxisSlice<Dim>& slice : slices) {
    sliced[slice.axis] = sliced_size(shape[slice.axis], slice);
  }
  return sliced;
}

SliceWindow slice_window(Ints shape, Ints strides, const Slices<int64_t>& slices) {
  SliceWindow window{.strides = Extents(strides)};
  for (const auto& [axis, start, stop, step] : slices) {
    const IndexRange range = selected_indices(shape[axis], start, stop, step);

    // An index or step that is never used may be large enough to overflow.
    window.offset += range.count > 0 ? range.first * strides[axis] : 0;
    window.strides[axis] *= range.count > 1 ? step : 1;
  }
  return window;
}

}  // namespace tenon::layout
