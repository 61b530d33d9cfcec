#include "exchange.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

namespace tenon::python {
namespace {

/// What the code that torch.compile writes takes for granted.
constexpr uintptr_t kResultAlignment = 16;

/// CUDA's name for its default stream. To Tenon, a null stream asks for a new one.
constexpr uintptr_t kDefaultCudaStream = 1;

void require_success(int status) {
  if (status != 0) {
    throw nb::python_error();
  }
}

/// The addresses from a tensor's first element to its last. No stride is negative.
std::pair<uintptr_t, uintptr_t> addresses_of(const Tensor& tensor) {
  const Shape shape = tensor.shape();
  int64_t elements = 1;
  for (int64_t axis = 0; axis < shape.rank(); ++axis) {
    elements += (shape[axis] - 1) * tensor.strides()[axis];
  }
  const auto first = reinterpret_cast<uintptr_t>(tensor.data());
  return {first, first + (shape.count() == 0 ? 0 : elements * element_bytes(tensor.dtype()))};
}

bool stands_alone(const Tensor& result, std::span<const Tensor> others) {
  if (!result.is_dense()) {
    return false;
  }

  const auto [first, end] = addresses_of(result);
  return first % kResultAlignment == 0 && std::ranges::none_of(others, [&](const Tensor& other) {
           return other && addresses_of(other).first < end && first < addresses_of(other).second;
         });
}

}  // namespace

Exchange::Exchange(const nb::capsule& table)
    : table_(static_cast<const DLPackExchangeAPI*>(table.data("dlpack_exchange_api"))) {
  if (table_->header.version.major != DLPACK_MAJOR_VERSION) {
    throw Error(ErrorCode::unsupported,
                "unsupported DLPack version " + std::to_string(table_->header.version.major));
  }
}

Device Exchange::device_at(DLDevice place) const {
  if (place.device_type != kDLCUDA) {
    return runtime();
  }

  void* stream = nullptr;
  require_success(table_->current_work_stream(place.device_type, place.device_id, &stream));
  return runtime().device("cuda:" + std::to_string(place.device_id),
                          stream != nullptr ? stream : std::bit_cast<void*>(kDefaultCudaStream));
}

std::vector<Tensor> Exchange::borrow(nb::handle tensors) const {
  std::vector<Tensor> borrowed;
  for (const nb::handle tensor : tensors) {
    if (tensor.is_none()) {
      borrowed.emplace_back();
      continue;
    }

    // It has no deleter, so Tenon keeps no pointer to it.
    DLManagedTensorVersioned lent{};  // NOLINT(bugprone-invalid-enum-default-initialization)
    lent.version = table_->header.version;
    require_success(table_->dltensor_from_py_object_no_sync(tensor.ptr(), &lent.dl_tensor));
    borrowed.push_back(Tensor::from_dlpack(device_at(lent.dl_tensor.device), &lent));
  }
  return borrowed;
}

nb::list Exchange::give(std::vector<Tensor> results, std::vector<Tensor> inputs) const {
  nb::list given;
  std::vector<Tensor> others = std::move(inputs);
  for (Tensor& result : results) {
    DLManagedTensorVersioned* managed = result.to_dlpack();
    if ((managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0 || !stands_alone(result, others)) {
      managed->deleter(managed);
      result = released([&](const Cancellation& /*cancellation*/) { return result.clone(); });
      managed = result.to_dlpack();
    }
    others.push_back(result);

    void* object = nullptr;
    require_success(table_->managed_tensor_to_py_object_no_sync(managed, &object));
    given.append(nb::steal(static_cast<PyObject*>(object)));
  }
  return given;
}

}  // namespace tenon::python
