#include "cudnn/descriptor.hpp"

#include <algorithm>
#include <array>
#include <tenon/sdk/failure.hpp>

#include "cublas/exit_watch.hpp"

namespace tenon::nn {
namespace {

std::vector<cudnnBackendDescriptor_t> handles_of(std::span<const Descriptor> descriptors) {
  std::vector<cudnnBackendDescriptor_t> handles(descriptors.size());
  std::ranges::transform(descriptors, handles.begin(), &Descriptor::raw);
  return handles;
}

}  // namespace

void check_cudnn(cudnnStatus_t status) {
  if (status == CUDNN_STATUS_SUCCESS) [[likely]] {
    return;
  }

  std::array<char, 512> reason{};
  cudnnGetLastErrorString(reason.data(), reason.size());
  const bool exhausted = status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                         status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  throw sdk::Failure(
      exhausted ? TENON_OUT_OF_MEMORY : TENON_DEVICE_ERROR,
      sdk::to_text("cuDNN failed: ", cudnnGetErrorString(status), '\n', reason.data()));
}

struct Descriptor::State {
  explicit State(cudnnBackendDescriptorType_t type) {
    check_cudnn(cudnnBackendCreateDescriptor(type, &raw));
  }

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (!watch.is_exiting()) {
      cudnnBackendDestroyDescriptor(raw);
    }
  }

  cudnnBackendDescriptor_t raw = nullptr;
  std::vector<Descriptor> parts;
  cuda::ExitWatch watch;
};

Descriptor::Descriptor(cudnnBackendDescriptorType_t type) : state_(std::make_shared<State>(type)) {}

Descriptor& Descriptor::set_all(Attribute name, std::span<const Descriptor> parts) {
  state_->parts.insert(state_->parts.end(), parts.begin(), parts.end());
  return set_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(parts),
                 static_cast<const void*>(handles_of(parts).data()));
}

Descriptor& Descriptor::finalize() {
  check_cudnn(cudnnBackendFinalize(raw()));
  return *this;
}

bool Descriptor::try_finalize() {
  return cudnnBackendFinalize(state_->raw) == CUDNN_STATUS_SUCCESS;
}

std::vector<Descriptor> Descriptor::get_parts(Attribute name, cudnnBackendDescriptorType_t type,
                                              int64_t most) const {
  std::vector<Descriptor> parts;
  parts.reserve(most);
  while (std::ssize(parts) < most) {
    parts.emplace_back(type).state_->parts.push_back(*this);
  }

  const int64_t count = get_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most,
                                static_cast<void*>(handles_of(parts).data()));
  parts.erase(parts.begin() + count, parts.end());
  return parts;
}

cudnnBackendDescriptor_t Descriptor::raw() const { return state_->raw; }

Descriptor& Descriptor::set_raw(Attribute name, cudnnBackendAttributeType_t type, int64_t count,
                                const void* values) {
  check_cudnn(cudnnBackendSetAttribute(raw(), name, type, count, values));
  return *this;
}

int64_t Descriptor::get_raw(Attribute name, cudnnBackendAttributeType_t type, int64_t most,
                            void* values) const {
  int64_t count = 0;
  check_cudnn(cudnnBackendGetAttribute(raw(), name, type, most, &count, values));
  return std::min(count, most);
}

}  // namespace tenon::nn
