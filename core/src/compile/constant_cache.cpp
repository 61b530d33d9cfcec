#include "compile/constant_cache.hpp"

#include <utility>

namespace tenon::detail {

std::shared_ptr<const Tensor> ConstantCache::find(const Digest& recipe) {
  const std::scoped_lock lock(mutex_);
  const auto entry = entries_.find(recipe);
  return entry == entries_.end() ? nullptr : entry->second.lock();
}

std::shared_ptr<const Tensor> ConstantCache::add(const Digest& recipe, Tensor constant) {
  const std::scoped_lock lock(mutex_);
  if (entries_.size() >= next_purge_) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
    constexpr size_t kSlack = 64;
    next_purge_ = (2 * entries_.size()) + kSlack;
  }

  std::weak_ptr<const Tensor>& entry = entries_[recipe];
  std::shared_ptr<const Tensor> shared = entry.lock();
  if (shared == nullptr) {
    entry = shared = std::make_shared<const Tensor>(std::move(constant));
  }
  return shared;
}

}  // namespace tenon::detail
