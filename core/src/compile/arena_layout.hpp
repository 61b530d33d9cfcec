#pragma once

#include <tenon/abi.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>

#include "base/raise.hpp"

namespace tenon::detail {

/// Hands out ranges of one block, each from the smallest gap that fits.
class ArenaLayout {
 public:
  [[nodiscard]] int64_t bytes() const { return end_; }

  int64_t take(int64_t bytes) {
    bytes = padded(bytes);
    int64_t offset = end_;
    if (const auto fitting = by_size_.lower_bound({bytes, 0}); fitting != by_size_.end()) {
      offset = fitting->second;
    } else if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == end_) {
      offset = gaps_.rbegin()->first;
    }

    if (const int64_t available = remove_gap(offset); available > bytes) {
      add_gap(offset + bytes, available - bytes);
    }
    end_ = std::max(end_, offset + bytes);
    if (end_ > kMostBytes) {
      refuse();
    }
    return offset;
  }

  void give_back(int64_t offset, int64_t bytes) {
    bytes = padded(bytes);
    bytes += remove_gap(offset + bytes);
    const auto next = gaps_.lower_bound(offset);
    if (next != gaps_.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
      offset = std::prev(next)->first;
      bytes += remove_gap(offset);
    }
    add_gap(offset, bytes);
  }

 private:
  static constexpr int64_t kMostBytes = INT64_MAX / 4;

  [[noreturn]] static void refuse() {
    raise(ErrorCode::out_of_memory, "out of memory: the plan needs more than {} bytes", kMostBytes);
  }

  static int64_t padded(int64_t bytes) {
    if (bytes > kMostBytes) {
      refuse();
    }
    return (bytes + TENON_ALIGNMENT - 1) / TENON_ALIGNMENT * TENON_ALIGNMENT;
  }

  void add_gap(int64_t offset, int64_t bytes) {
    gaps_[offset] = bytes;
    by_size_.emplace(bytes, offset);
  }

  /// Gives its size, or 0 if no gap starts there.
  int64_t remove_gap(int64_t offset) {
    const auto gap = gaps_.extract(offset);
    if (gap.empty()) {
      return 0;
    }
    by_size_.erase({gap.mapped(), offset});
    return gap.mapped();
  }

  int64_t end_ = 0;
  std::map<int64_t, int64_t> gaps_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

}  // namespace tenon::detail
