#include <dlpack/dlpack.h>

#include <tenon/core/tensor.hpp>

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

Device device_from(DLDevice wanted, const Device& preferred) {
  detail::DeviceState& state = detail::Access::state(preferred);
  if (wanted.device_type == kDLCPU || wanted.device_type == kDLCUDAHost) {
    return preferred.runtime();
  }
  if (state.kind().functions.dlpack_type == wanted.device_type &&
      state.index() == wanted.device_id) {
    return preferred;
  }
  return detail::Access::handle(
      state.runtime().devices().open_dlpack(wanted.device_type, wanted.device_id));
}

struct Export {
  explicit Export(Tensor lent) : tensor(std::move(lent)) {
    detail::begin_loan(detail::state_of(tensor));
  }
  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;
  ~Export() { detail::end_loan(*detail::Access::state(tensor)); }

  Tensor tensor;
  DLManagedTensorVersioned managed{};  // NOLINT(bugprone-invalid-enum-default-initialization)
};

}  // namespace

Tensor Tensor::from_dlpack(const Device& device, DLManagedTensorVersioned* managed) {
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
  Tensor tensor = over(device_from(source.device, device), dtype_from(source.dtype),
                       detail::Sizes(source.shape, rank),
                       static_cast<std::byte*>(source.data) + source.byte_offset,
                       detail::Sizes(source.strides, source.strides == nullptr ? 0 : rank));

  auto& extras = tensor.state_->ensure_extras();
  extras.read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  if (managed->deleter != nullptr) {
    extras.release = [managed] { managed->deleter(managed); };
  }
  return tensor;
}

DLManagedTensorVersioned* Tensor::to_dlpack() const {
  detail::TensorState& state = detail::real_state_of(*this);
  const auto device_type = static_cast<DLDeviceType>(state.device->kind().functions.dlpack_type);

  auto* shared = new Export(*this);
  shared->managed = {
      .version = {.major = DLPACK_MAJOR_VERSION, .minor = DLPACK_MINOR_VERSION},
      .manager_ctx = shared,
      .deleter =
          [](DLManagedTensorVersioned* self) { delete static_cast<Export*>(self->manager_ctx); },
      .flags = state.is_read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0,
      .dl_tensor = {.data = detail::is_empty(state) ? nullptr : state.data,
                    .device = {.device_type = device_type, .device_id = state.device->index()},
                    .ndim = state.rank,
                    .dtype = dlpack_type_of(dtype()),
                    .shape = state.shape,
                    .strides = state.strides,
                    .byte_offset = 0}};
  return &shared->managed;
}

}  // namespace tenon
