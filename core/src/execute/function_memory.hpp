#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "call/kernel.hpp"
#include "compile/constant_cache.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// The memory that a function shares with those of its subgraphs.
class FunctionMemory {
 public:
  [[nodiscard]] ConstantCache& constants() { return constants_; }

  /// An arena of at least this size, for one run.
  Tensor take_arena(DeviceState& device, int64_t bytes) {
    Tensor arena;
    if (const std::scoped_lock lock(mutex_); !idle_arenas_.empty()) {
      arena = std::move(idle_arenas_.back());
      idle_arenas_.pop_back();
    }
    if (!arena || state_of(arena).shape[0] < bytes) {
      arena = {};
      arena = make_aligned_bytes(device, bytes);
    }
    return arena;
  }

  void give_back(Tensor arena) {
    const std::scoped_lock lock(mutex_);
    idle_arenas_.push_back(std::move(arena));
  }

  void drop_arenas() {
    const std::scoped_lock lock(mutex_);
    idle_arenas_.clear();
  }

 private:
  ConstantCache constants_;
  std::mutex mutex_;
  std::vector<Tensor> idle_arenas_;
};

}  // namespace tenon::detail
