#include "opctl/check/subject.hpp"

#include <algorithm>

#include "opctl/devices.hpp"

namespace tenon::opctl::check {
namespace {

/// An odd number, so that work splits unevenly.
constexpr int kSeveralThreads = 3;

Runtime open_guarded(const Settings& settings, const std::shared_ptr<Allocator>& allocator,
                     int threads) {
  constexpr int64_t kMemoryBudget = int64_t{1} << 28U;
  return settings.open_runtime({.threads = threads,
                                .allocator = allocator,
                                .memory_budget = kMemoryBudget,
                                .log = [](LogLevel /*level*/, std::string_view /*message*/) {},
                                .strict_placement = true});
}

}  // namespace

Subject::Subject(const Settings& settings, const std::string& name, int version,
                 const std::vector<std::string>& devices)
    : allocator(std::make_shared<GuardedAllocator>()),
      runtime(open_guarded(settings, allocator, 1)),
      threaded_runtime(open_guarded(settings, allocator, kSeveralThreads)),
      op(runtime.op(name, version)),
      threaded_op(threaded_runtime.op(name, version)),
      schema(op.schema()),
      home(runtime) {
  const auto runs_on = [this](const Device& device) {
    return std::ranges::count(devices_of(op, {device.kind()}), device.kind()) != 0;
  };

  for (const std::string& device_name : devices) {
    const Device device = runtime.device(device_name);
    if (device == home || !runs_on(device)) {
      continue;
    }
    if (runs_on(home)) {
      other_devices.push_back(device);
    } else {
      home = device;
    }
  }
}

}  // namespace tenon::opctl::check
