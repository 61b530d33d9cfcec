#include "opctl/devices.hpp"

#include <set>

namespace tenon::opctl {

std::vector<std::string> available_devices(const Runtime& runtime) {
  std::vector<std::string> names;
  for (const DeviceInfo& device : runtime.devices()) {
    if (device.count > 0) {
      names.push_back(device.name);
    }
  }
  return names;
}

std::vector<std::string> devices_of(const Operator& op, const std::vector<std::string>& available) {
  std::set<std::string> names;
  for (const KernelInfo& kernel : op.kernels()) {
    names.insert(kernel.device);
  }
  if (op.schema().has_view || op.schema().has_decomposition) {
    names.insert(available.begin(), available.end());
  }
  return {names.begin(), names.end()};
}

}  // namespace tenon::opctl
