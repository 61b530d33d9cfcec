#include <tenon/core/device.hpp>
#include <utility>

#include "base/access.hpp"
#include "device/runtime_state.hpp"

namespace tenon {

Device::Device(detail::DeviceState& state) : state_(&state) { state_->runtime().retain(); }

Device::Device(const Runtime& runtime) : Device(detail::Access::state(runtime).host()) {}

Device::Device(const Device& other) : Device(*other.state_) {}

Device& Device::operator=(const Device& other) {
  Device copy(other);
  std::swap(state_, copy.state_);
  return *this;
}

Device::~Device() { state_->runtime().release(); }

const std::string& Device::kind() const { return state_->kind().name; }

int Device::index() const { return state_->index(); }

const std::string& Device::name() const { return state_->name(); }

bool Device::has_host_memory() const { return state_->kind().has_host_memory(); }

void* Device::stream() const { return state_->stream(); }

int Device::thread_count() const {
  return state_->threads() == nullptr ? 1 : state_->threads()->count;
}

void Device::synchronize() const { state_->synchronize(); }

Runtime Device::runtime() const { return detail::Access::handle(state_->runtime()); }

}  // namespace tenon
