// DLPack's Python protocol. Peers from before version 1.0 get and give unversioned capsules.

#include <dlpack/dlpack.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include <memory>
#include <tenon/dlpack.hpp>
#include <tenon/train/autograd.hpp>

#include "bindings.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;
using Pair = std::pair<int, int>;

constexpr const char* kVersioned = "dltensor_versioned";
constexpr const char* kUnversioned = "dltensor";

/// A managed tensor of one form that owns one of the other.
template <typename Outer, typename Inner>
Outer* wrap(Inner* inner) {
  auto* outer = new Outer{};  // NOLINT(bugprone-invalid-enum-default-initialization): set next.
  outer->dl_tensor = inner->dl_tensor;
  outer->manager_ctx = inner;
  outer->deleter = [](Outer* self) {
    if (auto* owned = static_cast<Inner*>(self->manager_ctx); owned->deleter != nullptr) {
      owned->deleter(owned);
    }
    delete self;
  };
  return outer;
}

/// A consumer renames the capsule, and from then on owns its tensor.
template <typename Managed>
nb::object capsule_of(Managed* managed) {
  static constexpr const char* kName =
      std::is_same_v<Managed, DLManagedTensor> ? kUnversioned : kVersioned;
  return nb::steal(PyCapsule_New(managed, kName, [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, kName) != 0) {
      auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(capsule, kName));
      unused->deleter(unused);
    }
  }));
}

Pair device_numbers(const Tensor& tensor) {
  DLManagedTensorVersioned* managed = export_dlpack(tensor, PeerStream::arranged);
  const DLDevice device = managed->dl_tensor.device;
  managed->deleter(managed);
  return {device.device_type, device.device_id};
}

/// Whether the protocol names a device's streams by numbers.
bool has_numbered_streams(int type) { return type == kDLCUDA || type == kDLROCM; }

/// What to tell a producer on a device, so that it orders its work before Tenon's.
std::optional<uintptr_t> stream_number(Pair device) {
  if (!has_numbered_streams(device.first)) {
    return std::nullopt;
  }
  return reinterpret_cast<uintptr_t>(
      dlpack_device(runtime(), device.first, device.second).stream());
}

/// A consumer's own stream may be gone by the time that it calls the deleter, so it is not kept.
PeerStream consumer_on(int type, nb::handle stream) {
  if (!has_numbered_streams(type)) {
    return PeerStream::unknown;
  }

  const int64_t standard = type == kDLCUDA ? 1 : 0;
  int64_t number = standard;
  if (!stream.is_none() && (!nb::try_cast(stream, number) || number < -1)) {
    throw nb::value_error("'stream' must be None, -1 or the number of a stream");
  }
  if (number == -1) {
    return PeerStream::arranged;
  }
  return number == standard ? PeerStream::standard : PeerStream::unknown;
}

nb::object to_capsule(const Tensor& self, nb::handle stream, std::optional<Pair> max_version,
                      std::optional<Pair> device, std::optional<bool> copy) {
  if (is_recording() && is_tracked(self)) {
    throw Error(ErrorCode::invalid_input,
                "no gradient would flow through another library's array: detach the tensor first");
  }

  const Pair own = device_numbers(self);
  const bool moves = device && *device != own;
  if (moves && (device->first != kDLCPU || copy == false)) {
    throw nb::buffer_error("the tensor is on another device, and can only be copied to the host");
  }

  const PeerStream consumer = consumer_on(moves ? kDLCPU : own.first, stream);
  DLManagedTensorVersioned* managed = released([&](const Cancellation& /*cancellation*/) {
    const Tensor result = moves ? self.to(runtime()) : copy == true ? self.clone() : self;
    DLManagedTensorVersioned* lent = export_dlpack(result, consumer);
    lent->flags |= result.is(self) ? 0 : DLPACK_FLAG_BITMASK_IS_COPIED;
    return lent;
  });
  if (max_version && max_version->first >= DLPACK_MAJOR_VERSION) {
    return capsule_of(managed);
  }
  if ((managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0) {
    managed->deleter(managed);
    throw nb::buffer_error("a read-only tensor needs a consumer of DLPack 1.0 or later");
  }
  return capsule_of(wrap<DLManagedTensor>(managed));
}

/// `stream` is what the producer was told.
Tensor from_capsule(const nb::capsule& capsule, nb::handle stream) {
  const PeerStream producer = stream.is_none() ? PeerStream::unknown : PeerStream::arranged;
  if (PyCapsule_IsValid(capsule.ptr(), kVersioned) != 0) {
    Tensor tensor =
        import_dlpack(runtime(), static_cast<DLManagedTensorVersioned*>(capsule.data()), producer);
    PyCapsule_SetName(capsule.ptr(), "used_dltensor_versioned");
    return tensor;
  }
  if (PyCapsule_IsValid(capsule.ptr(), kUnversioned) == 0) {
    throw nb::buffer_error("the capsule holds no DLPack tensor, or has been used");
  }

  std::unique_ptr<DLManagedTensorVersioned> managed(
      wrap<DLManagedTensorVersioned>(static_cast<DLManagedTensor*>(capsule.data())));
  managed->version.major = DLPACK_MAJOR_VERSION;
  Tensor tensor = import_dlpack(runtime(), managed.get(), producer);
  [[maybe_unused]] const void* now_the_tensors = managed.release();
  PyCapsule_SetName(capsule.ptr(), "used_dltensor");
  return tensor;
}

}  // namespace

void bind_dlpack(nb::module_& module, nb::class_<Tensor>& tensor) {
  tensor.def("__dlpack_device__", &device_numbers);
  tensor.def("__dlpack__", &to_capsule, nb::kw_only(), "stream"_a.none() = nb::none(),
             "max_version"_a = nb::none(), "dl_device"_a = nb::none(), "copy"_a = nb::none());
  module.def("from_capsule", &from_capsule, "capsule"_a, "stream"_a.none() = nb::none());
  module.def("stream_number", &stream_number);
}

}  // namespace tenon::python
