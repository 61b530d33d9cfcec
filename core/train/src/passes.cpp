#include "passes.hpp"

#include <map>
#include <tenon/core/tracing.hpp>

namespace tenon::train {

std::shared_ptr<Pass> next_pass(const Tensor& result) {
  thread_local std::map<std::weak_ptr<const void>, std::weak_ptr<Pass>, std::owner_less<>> latest;
  std::erase_if(latest, [](const auto& entry) { return entry.second.expired(); });

  std::weak_ptr<Pass>& slot = latest[builder_identity(result)];
  if (const std::shared_ptr<Pass> before = slot.lock()) {
    before->is_latest = false;
  }
  auto pass = std::make_shared<Pass>();
  slot = pass;
  return pass;
}

}  // namespace tenon::train
