/// Python's slices, as the inputs `starts`, `stops`, `axes` and `steps` give them. `first` is the
/// place of `starts` among an operator's inputs.
#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::layout {

using namespace sdk;

/// `start:stop:step` on one axis.
template <typename Number>
struct AxisSlice {
  int64_t axis;
  Number start;
  Number stop;
  Number step;
};

template <typename Number>
using Slices = AxisVector<AxisSlice<Number>>;

/// Where the elements of a slice lie, in elements of the sliced tensor.
struct SliceWindow {
  Extents strides;
  int64_t offset = 0;
};

/// Checks a call's slices. If their axes are not known, the hook ends.
Slices<Dim> read_slices(const ShapeContext& ctx, int first, int64_t rank);

/// The slices of a call that the shape hook has accepted.
Slices<int64_t> read_slices(const TensorContext& ctx, int first, int64_t rank);

Shape sliced_shape(const Shape& shape, const Slices<Dim>& slices);

SliceWindow slice_window(Ints shape, Ints strides, const Slices<int64_t>& slices);

}  // namespace tenon::layout
