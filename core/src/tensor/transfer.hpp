#pragma once

#include <tenon/abi.h>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// Copies a tensor of any strides to a dense one, both in the memory of `device`.
void copy_to_dense(DeviceState& device, const TenonTensor& from, const TenonTensor& to);

/// Copies the elements of one tensor into a dense one of its type, whatever their devices.
void copy_elements(TensorState& from, TensorState& to);

/// Writes the elements of one tensor into another of its type, whatever their strides and overlap.
void assign(TensorState& from, TensorState& to);

/// A dense copy on `device` that shares nothing.
Tensor copy_on(TensorState& tensor, DeviceState& device);

/// A copy of a dense tensor in host memory that a plugin describes.
Tensor copy_foreign(DeviceState& host, const TenonTensor& described);

/// The tensor itself if it is on `device`, and dense if that is asked for; otherwise a copy that
/// is. Copies of a constant are constants, and are made once.
Tensor placed(TensorState& tensor, DeviceState& device, bool dense);

/// The tensor, dense and in the host's memory.
Tensor on_host(TensorState& tensor);

/// Whether two tensors may have memory in common.
bool may_overlap(const TensorState& first, const TensorState& second);

}  // namespace tenon::detail
