#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/digest.hpp"

namespace tenon::detail {

/// The most recently used of what is costly to make, for any number of threads.
template <typename Item>
class Recent {
 public:
  explicit Recent(size_t capacity) : capacity_(capacity) {}

  /// The item that `key` stands for. If there is none, `make` makes it while no lock is held.
  template <typename Make>
  std::shared_ptr<Item> get(const Digest& key, const Make& make) {
    std::unique_lock lock(mutex_);
    if (const auto found = places_.find(key); found != places_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      return entries_.front().second;
    }
    lock.unlock();

    std::shared_ptr<Item> item = make();
    std::shared_ptr<Item> evicted;
    lock.lock();
    if (!places_.contains(key)) {
      places_[key] = entries_.emplace(entries_.begin(), key, item);
    }
    if (entries_.size() > capacity_) {
      evicted = std::move(entries_.back().second);
      places_.erase(entries_.back().first);
      entries_.pop_back();
    }
    lock.unlock();
    return item;
  }

  [[nodiscard]] size_t size() {
    const std::scoped_lock lock(mutex_);
    return entries_.size();
  }

  void clear() {
    Entries evicted;
    const std::scoped_lock lock(mutex_);
    places_.clear();
    entries_.swap(evicted);
  }

 private:
  using Entries = std::list<std::pair<Digest, std::shared_ptr<Item>>>;

  size_t capacity_;
  std::mutex mutex_;
  Entries entries_;
  std::unordered_map<Digest, typename Entries::iterator, Digest::Hash> places_;
};

}  // namespace tenon::detail
