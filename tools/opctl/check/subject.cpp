#include "opctl/check/subject.hpp"

#include <algorithm>

#include "opctl/devices.hpp"

namespace tenon::opctl::check {

Runtime open_watched(const Settings& settings, const std::shared_ptr<GuardedAllocator>& allocator,
                     const std::shared_ptr<Watcher>& watcher) {
  constexpr int64_t kMemoryBudget = int64_t{1} << 28U;
  return settings.open_runtime({.threads = 1,
                                .allocator = allocator,
                                .memory_budget = kMemoryBudget,
                                .log = [](LogLevel /*level*/, std::string_view /*message*/) {},
                                .strict_placement = true,
                                .inspector = watcher});
}

Subject::Subject(const Settings& settings, const std::string& name, int version,
                 const std::vector<std::string>& devices)
    : allocator(std::make_shared<GuardedAllocator>()),
      watcher(std::make_shared<Watcher>()),
      runtime(open_watched(settings, allocator, watcher)),
      op(runtime.op(name, version)),
      schema(op.schema()),
      fences(std::make_unique<Fences>(schema)),
      home(runtime) {
  watcher->schema = &schema;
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

  const auto is_guest = [name, owner = schema.plugin,
                         kind = home.kind()](const KernelInfo& kernel) {
    return kernel.op == name && kernel.plugin != owner && kernel.device == kind;
  };
  if (home == Device(runtime) && std::ranges::any_of(op.kernels(), is_guest)) {
    runtime.load_deferred();
    const auto doorkeeper = std::make_shared<Watcher>();
    doorkeeper->drops_kernel = is_guest;
    without_guests = open_watched(settings, allocator, doorkeeper);
  }
  kernels = op.kernels();
  std::erase_if(kernels, [this](const KernelInfo& kernel) { return kernel.device != home.kind(); });
}

}  // namespace tenon::opctl::check
