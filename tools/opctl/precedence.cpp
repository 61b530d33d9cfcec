#include "opctl/precedence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace tenon::opctl {
namespace {

/// `rivals` serve one dtype on one device, in the order of choice.
std::string victory_text(const Schema& schema, const std::vector<KernelInfo>& rivals) {
  const KernelInfo& first = rivals.front();
  std::string text = rivals.size() == 1 ? "it has no rival"
                                        : fmt::format("ahead of plugin {}, as {}", rivals[1].plugin,
                                                      precedence_text(first, rivals[1]));
  if (schema.has_view) {
    text += "; the view goes before it";
  }
  if (first.may_decline && (rivals.size() > 1 || schema.has_decomposition)) {
    text += "; it may decline a call";
  }
  if (first.plugin != schema.plugin) {
    text += first.yields ? "; it yields to rewrites" : "; rewrites leave its calls alone";
  }
  return text;
}

}  // namespace

std::string precedence_text(const KernelInfo& first, const KernelInfo& second) {
  if (first.priority != second.priority) {
    return fmt::format("its priority {} is above {}", first.priority, second.priority);
  }
  return fmt::format("both have priority {} and {}", first.priority,
                     first.plugin == second.plugin
                         ? "it was added first"
                         : fmt::format("'{}' sorts before '{}'", first.plugin, second.plugin));
}

std::vector<Winner> winners_of(const Operator& op) {
  const std::vector<KernelInfo> kernels = op.kernels();
  std::set<std::string> devices;
  for (const KernelInfo& kernel : kernels) {
    devices.insert(kernel.device);
  }

  std::vector<Winner> winners;
  for (const std::string& device : devices) {
    for (const DType dtype : sdk::kDTypes) {
      std::vector<KernelInfo> rivals = kernels;
      std::erase_if(rivals, [&](const KernelInfo& kernel) {
        return kernel.device != device || !kernel.dtypes.contains(dtype);
      });
      if (rivals.empty()) {
        continue;
      }

      const Winner winner{device, dtype, rivals.front().plugin, victory_text(op.schema(), rivals)};
      const auto alike = std::ranges::find_if(winners, [&](const Winner& other) {
        return other.device == device && other.plugin == winner.plugin &&
               other.reason == winner.reason;
      });
      if (alike == winners.end()) {
        winners.push_back(winner);
      } else {
        alike->dtypes = alike->dtypes | dtype;
      }
    }
  }
  return winners;
}

}  // namespace tenon::opctl
