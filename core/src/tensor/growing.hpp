/// Tensors that grow along one axis. That axis lies outermost in memory, and each index on it is a
/// row. So no stride depends on the length, and new rows go behind the old ones in one piece.
#pragma once

#include <tenon/abi.h>

#include <cstdint>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// The strides of a tensor of these sizes that grows along `axis`.
sdk::Extents growing_strides(Sizes sizes, int axis);

/// Whether a tensor lies so on `device`, in memory that holds at least `rows` from its first on.
bool has_room(TensorState& tensor, const DeviceState& device, int axis, int64_t rows);

/// A copy that lies so on `device`, with room for `rows` and some to spare.
Tensor copy_with_room(TensorState& tensor, DeviceState& device, int axis, int64_t rows);

/// Writes a tensor of any strides as the rows from `first` on of a growing one on the same device.
void write_rows(DeviceState& device, const TenonTensor& rows, const TenonTensor& whole, int axis,
                int64_t first);

/// The first `count` indices of an axis of any tensor, as a view.
Tensor first_rows(TensorState& tensor, int axis, int64_t count);

}  // namespace tenon::detail
