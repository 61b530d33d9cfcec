#include "tensor/growing.hpp"

#include <algorithm>
#include <tenon/sdk/tensor_view.hpp>

#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

/// New memory has a quarter more rows than are needed, so a row is moved four times on average.
constexpr int64_t kRowsPerSpareRow = 4;

/// A short tensor would otherwise move with every row.
constexpr int64_t kFewestSpareBytes = 16384;

/// Sizes or strides, with that of `axis` moved to the front.
sdk::Extents rows_first(Sizes values, int axis) {
  sdk::Extents moved(values);
  std::rotate(moved.begin(), moved.begin() + axis, moved.begin() + axis + 1);
  return moved;
}

int64_t row_bytes(const TenonTensor& tensor, int axis) {
  sdk::Extents sizes(sizes_of(tensor));
  sizes[axis] = 1;
  return checked_product(sizes, element_bytes(dtype_of(tensor)));
}

}  // namespace

sdk::Extents growing_strides(Sizes sizes, int axis) {
  sdk::Extents strides = sdk::dense_strides(rows_first(sizes, axis));
  std::rotate(strides.begin(), strides.begin() + 1, strides.begin() + axis + 1);
  return strides;
}

bool has_room(TensorState& tensor, const DeviceState& device, int axis, int64_t rows) {
  const int64_t bytes = checked_product(Sizes(&rows, 1), row_bytes(tensor, axis));
  return tensor.device == &device &&
         sdk::is_dense(rows_first(sizes_of(tensor), axis), rows_first(strides_of(tensor), axis)) &&
         bytes <= bytes_of(tensor.root()) - tensor.offset_in_root();
}

Tensor copy_with_room(TensorState& tensor, DeviceState& device, int axis, int64_t rows) {
  const int64_t bytes = row_bytes(tensor, axis);
  const int64_t spare =
      bytes == 0 ? 0 : std::max(rows / kRowsPerSpareRow, kFewestSpareBytes / bytes);
  sdk::Extents capacity = rows_first(sizes_of(tensor), axis);
  capacity[0] = rows + spare;
  const Tensor memory = make_tensor(device, dtype_of(tensor), capacity);

  Tensor copy = make_shell(device, tensor);
  state_of(copy).set_strides(growing_strides(sizes_of(tensor), axis));
  state_of(copy).share(state_of(memory), 0);
  write_rows(device, state_of(placed(tensor, device, false)), state_of(copy), axis, 0);
  return copy;
}

void write_rows(DeviceState& device, const TenonTensor& rows, const TenonTensor& whole, int axis,
                int64_t first) {
  sdk::Extents sizes = rows_first(sizes_of(rows), axis);
  sdk::Extents strides = rows_first(strides_of(rows), axis);
  TenonTensor from = rows;
  from.shape = sizes.data();
  from.strides = strides.data();
  from.flags = sdk::is_dense(sizes, strides) ? TENON_TENSOR_DENSE : 0;

  sdk::Extents dense = sdk::dense_strides(sizes);
  TenonTensor to = from;
  to.strides = dense.data();
  to.flags = TENON_TENSOR_DENSE;
  to.data = static_cast<std::byte*>(whole.data) + (first * row_bytes(whole, axis));
  copy_to_dense(device, from, to);
}

Tensor first_rows(TensorState& tensor, int axis, int64_t count) {
  sdk::Extents sizes(sizes_of(tensor));
  sizes[axis] = count;
  TenonTensor layout = tensor;
  layout.shape = sizes.data();
  return make_view(tensor, layout, 0);
}

}  // namespace tenon::detail
