#include "indices.hpp"

namespace tenon::indexing {

Shape taken_shape(const Shape& x, const Shape& indices, int64_t axis) {
  const int64_t place = normalize_axis(axis, x.rank());
  require_indexable(x[place], indices.count());

  Shape taken = x.slice(0, place);
  taken.append(indices);
  taken.append(x.slice(place + 1, x.rank()));
  return taken;
}

void resolve_indices(const TensorView& indices, Ints sizes, Ints strides, int64_t* offsets) {
  const StridedLoop loop(indices.shape(), {indices.strides()});
  const int64_t step = loop.row_stride(0);
  size_t axis = 0;
  int64_t offset = 0;

  visit_dtype<kIndexDTypes>(indices.dtype(), [&]<typename Index>() {
    loop.for_each_row(0, loop.count(), [&](const StridedLoop::Offsets& row, int64_t length) {
      const Index* first = indices.data<Index>() + row[0];
      for (int64_t column = 0; column < length; ++column) {
        offset += normalize_index(first[column * step], sizes[axis]) * strides[axis];
        if (++axis == sizes.size()) {
          *offsets++ = offset;
          axis = 0;
          offset = 0;
        }
      }
    });
  });
}

}  // namespace tenon::indexing
