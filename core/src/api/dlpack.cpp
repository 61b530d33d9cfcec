#include <dlpack/dlpack.h>

#include <tenon/dlpack.hpp>

#include "device/runtime_state.hpp"
#include "tensor/sharing.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon {
namespace {

DLDataType dlpack_type_of(DType dtype) {
  DLDataTypeCode code = kDLFloat;
  if (dtype == DType::boolean) {
    code = kDLBool;
  } else if (dtype == DType::bfloat16) {
    code = kDLBfloat;
  } else if (sdk::kIntegers.contains(dtype)) {
    code = sdk::kSigned.contains(dtype) ? kDLInt : kDLUInt;
  }
  return {.code = static_cast<uint8_t>(code),
          .bits = static_cast<uint8_t>(8 * element_bytes(dtype)),
          .lanes = 1};
}

DType dtype_from(DLDataType type) {
  for (const DType dtype : sdk::kDTypes) {
    const DLDataType candidate = dlpack_type_of(dtype);
    if (candidate.code == type.code && candidate.bits == type.bits && type.lanes == 1) {
      return dtype;
    }
  }
  detail::raise(ErrorCode::unsupported, "unsupported DLPack dtype: code {}, {} bits, {} lanes",
                type.code, type.bits, type.lanes);
}

/// Holds a device's later work back until the peer's so far is done.
void follow_peer(detail::DeviceState& device, PeerStream peer) {
  if (peer == PeerStream::standard) {
    device.call(&TenonStreamInterface::follow_host, TENON_HOST_DEFAULT_STREAM);
  } else if (peer == PeerStream::unknown && !device.has_hosts_stream()) {
    device.call(&TenonStreamInterface::follow_host, TENON_HOST_EVERY_STREAM);
  }
}

struct Export {
  Export(Tensor lent, PeerStream peer) : tensor(std::move(lent)), consumer(peer) {
    detail::begin_loan(detail::state_of(tensor));
  }
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;

  ~Export() {
    detail::TensorState& state = *detail::Access::state(tensor);
    try {
      follow_peer(*state.device, consumer);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the device's next work fails alike.
    }
    detail::end_loan(state);
  }

  Tensor tensor;
  PeerStream consumer;
  DLManagedTensorVersioned managed{};  // NOLINT(bugprone-invalid-enum-default-initialization)
};

}  // namespace

Device dlpack_device(const Device& preferred, int type, int index) {
  detail::DeviceState& state = detail::Access::state(preferred);
  if (type == kDLCPU || type == kDLCUDAHost) {
    return preferred.runtime();
  }
  if (state.kind().functions.dlpack_type == type && state.index() == index) {
    return preferred;
  }
  return detail::Access::handle(state.runtime().devices().open_dlpack(type, index));
}

Tensor import_dlpack(const Device& preferred, DLManagedTensorVersioned* managed,
                     PeerStream producer) {
  if (managed == nullptr) {
    detail::reject("the DLPack tensor is null");
  }
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    detail::raise(ErrorCode::unsupported, "unsupported DLPack version {}", managed->version.major);
  }

  const DLTensor& source = managed->dl_tensor;
  if (source.ndim < 0) {
    detail::reject("the DLPack tensor has a negative rank");
  }
  const auto rank = static_cast<size_t>(source.ndim);
  const Device device =
      dlpack_device(preferred, source.device.device_type, source.device.device_id);
  Tensor tensor = Tensor::over(device, dtype_from(source.dtype), detail::Sizes(source.shape, rank),
                               static_cast<std::byte*>(source.data) + source.byte_offset,
                               detail::Sizes(source.strides, source.strides == nullptr ? 0 : rank));
  follow_peer(detail::Access::state(device), producer);

  auto& extras = detail::state_of(tensor).ensure_extras();
  extras.read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  if (managed->deleter != nullptr) {
    extras.release = [managed] { managed->deleter(managed); };
  }
  return tensor;
}

DLManagedTensorVersioned* export_dlpack(const Tensor& tensor, PeerStream consumer) {
  detail::TensorState& state = detail::real_state_of(tensor);
  const auto device_type = static_cast<DLDeviceType>(state.device->kind().functions.dlpack_type);

  // Lending may copy the elements, so the wait comes after it.
  auto shared = std::make_unique<Export>(tensor, consumer);
  if (consumer != PeerStream::arranged && !state.device->is_host()) {
    state.device->synchronize();
  }

  shared->managed = {
      .version = {.major = DLPACK_MAJOR_VERSION, .minor = DLPACK_MINOR_VERSION},
      .manager_ctx = shared.get(),
      .deleter =
          [](DLManagedTensorVersioned* self) { delete static_cast<Export*>(self->manager_ctx); },
      .flags = state.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
      .dl_tensor = {.data = detail::is_empty(state) ? nullptr : state.data,
                    .device = {.device_type = device_type, .device_id = state.device->index()},
                    .ndim = state.rank,
                    .dtype = dlpack_type_of(tensor.dtype()),
                    .shape = state.shape,
                    .strides = state.strides,
                    .byte_offset = 0}};
  return &shared.release()->managed;
}

Tensor Tensor::from_dlpack(const Device& device, DLManagedTensorVersioned* managed) {
  return import_dlpack(device, managed, PeerStream::unknown);
}

DLManagedTensorVersioned* Tensor::to_dlpack() const {
  return export_dlpack(*this, PeerStream::unknown);
}

}  // namespace tenon
