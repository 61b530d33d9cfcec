#include "tensor/transfer.hpp"

#include <cstring>
#include <tenon/sdk/strided_loop.hpp>

#include "device/runtime_state.hpp"
#include "tensor/bools.hpp"
#include "tensor/derived_forms.hpp"

namespace tenon::detail {
namespace {

/// For a device that cannot make a tensor dense itself.
void densify_through_host(DeviceState& device, const TenonTensor& from, const TenonTensor& to) {
  DeviceState& host = device.runtime().host();
  const int64_t unit = element_bytes(dtype_of(from));
  const Reach reach = reach_of(sizes_of(from), strides_of(from));
  const Tensor reached = make_tensor(host, dtype_of(from), sdk::Extents{reach.end - reach.begin});
  device.copy(TENON_COPY_TO_HOST, state_of(reached).data,
              static_cast<const std::byte*>(from.data) + (reach.begin * unit),
              bytes_of(state_of(reached)));

  const Tensor dense = on_host(state_of(make_view(state_of(reached), from, -reach.begin * unit)));
  device.copy(TENON_COPY_TO_DEVICE, to.data, state_of(dense).data, bytes_of(to));
}

void copy_dense_between(TensorState& from, TensorState& to) {
  DeviceState& source = *from.device;
  DeviceState& target = *to.device;
  const int64_t bytes = bytes_of(from);
  if (source.is_host() && target.is_host()) {
    std::memcpy(to.data, from.data, bytes);
  } else if (source.is_host()) {
    target.copy(TENON_COPY_TO_DEVICE, to.data, from.data, bytes);
  } else if (target.is_host()) {
    source.copy(TENON_COPY_TO_HOST, to.data, from.data, bytes);
  } else if (&source.kind() == &target.kind()) {
    // The source waits in turn, so that its stream cannot reuse the memory before it is read.
    target.wait_for(source);
    target.copy(TENON_COPY_ON_DEVICE, to.data, from.data, bytes);
    source.wait_for(target);
  } else {
    target.copy(TENON_COPY_TO_DEVICE, to.data, state_of(on_host(from)).data, bytes);
  }
}

/// A view of a constant is the same view of the constant's one copy on the device.
Tensor constant_on(TensorState& constant, DeviceState& device) {
  TensorState& root = constant.root();
  Tensor moved =
      DerivedForms::get(root, Digest().add_address(&device), [&] { return copy_on(root, device); });
  if (&root == &constant) {
    return moved;
  }
  return make_view(state_of(moved), constant, constant.offset_in_root());
}

/// Only a rearrangement of the whole is kept: slices and broadcasts come in endless variety.
Tensor dense_constant(TensorState& constant) {
  const auto copy = [&constant] { return copy_on(constant, *constant.device); };
  if (bytes_of(constant) != bytes_of(constant.root())) {
    return copy();
  }
  return DerivedForms::get(constant, Digest().add_text("dense"), copy);
}

}  // namespace

void copy_to_dense(DeviceState& device, const TenonTensor& from, const TenonTensor& to) {
  if (is_empty(from)) {
    return;
  }

  if ((from.flags & TENON_TENSOR_DENSE) != 0) {
    device.copy(TENON_COPY_ON_DEVICE, to.data, from.data, bytes_of(from));
  } else if (device.make_dense(from, to)) {
    return;
  } else if (device.is_host()) {
    sdk::copy_tensor(sdk::TensorView(from), sdk::TensorView(to), sdk::Threads(device.threads()));
  } else {
    densify_through_host(device, from, to);
  }
}

void copy_elements(TensorState& from, TensorState& to) {
  if (is_empty(from)) {
    return;
  }

  if (from.device == to.device) {
    copy_to_dense(*from.device, from, to);
  } else {
    copy_dense_between(state_of(placed(from, *from.device, true)), to);
  }

  // What leaves the host was settled when it was made dense.
  if (has_foreign_bools(from) && (to.device->is_host() || !from.device->is_host())) [[unlikely]] {
    settle_bools(to);
  }
}

void assign(TensorState& from, TensorState& to) {
  to.begin_write();
  if (!fits(from, to)) {
    reject("{} cannot be assigned to {}", type_text(from), type_text(to));
  }

  const Tensor apart = may_overlap(from, to) ? copy_on(from, *from.device) : share_handle(from);
  if (to.is_dense()) {
    copy_elements(state_of(apart), to);
    return;
  }
  if (!to.device->is_host()) {
    raise(ErrorCode::unsupported, "a tensor on {} must be dense to be assigned to",
          to.device->name());
  }
  sdk::copy_tensor(sdk::TensorView(state_of(on_host(state_of(apart)))), sdk::TensorView(to));
}

Tensor copy_on(TensorState& tensor, DeviceState& device) {
  Tensor copy = make_tensor(device, dtype_of(tensor), sizes_of(tensor));
  copy_elements(tensor, state_of(copy));
  return copy;
}

Tensor copy_foreign(DeviceState& host, const TenonTensor& described) {
  const TenonTensor source = read_struct(&described);
  if (!is_concrete(source)) {
    blame_plugin("a constant needs a known shape");
  }
  check_rank(source.rank);

  Tensor copy = make_tensor(host, dtype_of(source), sizes_of(source));
  if (!is_empty(source)) {
    std::memcpy(state_of(copy).data, source.data, bytes_of(source));
  }
  return copy;
}

Tensor placed(TensorState& tensor, DeviceState& device, bool dense) {
  if (tensor.device != &device) {
    const bool is_kept = tensor.is_constant() && tensor.device->is_host() && !is_empty(tensor) &&
                         &tensor.device->runtime() == &device.runtime();
    return is_kept ? placed(state_of(constant_on(tensor, device)), device, dense)
                   : copy_on(tensor, device);
  }
  if (dense && !tensor.is_dense()) {
    return tensor.is_constant() ? dense_constant(tensor) : copy_on(tensor, device);
  }
  if (dense && device.is_host() && has_foreign_bools(tensor) && may_have_odd_bools(tensor)) {
    return copy_on(tensor, device);
  }
  return share_handle(tensor);
}

Tensor on_host(TensorState& tensor) {
  return placed(tensor, tensor.device->runtime().host(), true);
}

bool may_overlap(const TensorState& first, const TensorState& second) {
  const auto addresses = [](const TensorState& tensor) {
    const Reach reach = reach_of(sizes_of(tensor), strides_of(tensor));
    const auto start = static_cast<int64_t>(reinterpret_cast<intptr_t>(tensor.data));
    const int64_t unit = element_bytes(dtype_of(tensor));
    return Reach{.begin = start + (reach.begin * unit), .end = start + (reach.end * unit)};
  };
  const Reach one = addresses(first);
  const Reach other = addresses(second);
  return std::max(one.begin, other.begin) < std::min(one.end, other.end);
}

}  // namespace tenon::detail
