#include "tensor/sharing.hpp"

#include <cstring>
#include <mutex>
#include <unordered_map>

#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

/// Guards each root's `kept`, and its copy. It is held for long only when kept memory is lent.
std::mutex keeping_mutex;

/// The memory that a tensor reaches, as a vector.
Tensor reached_by(TensorState& tensor) {
  const Reach reach = reach_of(sizes_of(tensor), strides_of(tensor));
  const int64_t count = reach.end - reach.begin;
  Tensor vector = make_shell(*tensor.device, dtype_of(tensor), Sizes(&count, 1));
  state_of(vector).share(tensor, reach.begin * element_bytes(dtype_of(tensor)));
  return vector;
}

KeptMemory copy_reach(TensorState& reached) {
  return {.copy = copy_on(reached, *reached.device),
          .source = static_cast<const std::byte*>(reached.data)};
}

/// A weight that each step of a loop saves is copied once, as long as it stays the same.
std::shared_ptr<KeptMemory> copy_or_reuse(TensorState& reached) {
  thread_local std::unordered_map<const void*, std::weak_ptr<KeptMemory>> latest;
  thread_local size_t size_after_purge = 0;
  if (latest.size() > 2 * size_after_purge) {
    std::erase_if(latest, [](const auto& entry) { return entry.second.expired(); });
    size_after_purge = latest.size();
  }

  std::weak_ptr<KeptMemory>& slot = latest[reached.data];
  std::shared_ptr<KeptMemory> kept = slot.lock();
  if (kept == nullptr || state_of(kept->copy).device != reached.device ||
      !fits(state_of(kept->copy), reached) || !have_same_bytes(state_of(kept->copy), reached)) {
    kept = std::make_shared<KeptMemory>(copy_reach(reached));
    slot = kept;
  }
  return kept;
}

std::shared_ptr<KeptMemory> copy_now(TensorState& tensor) {
  if (has_gaps(tensor)) {
    return std::make_shared<KeptMemory>(KeptMemory{.copy = copy_on(tensor, *tensor.device)});
  }

  // Comparing a device's memory would wait for its stream.
  const Tensor reached = reached_by(tensor);
  return tensor.device->is_host() ? copy_or_reuse(state_of(reached))
                                  : std::make_shared<KeptMemory>(copy_reach(state_of(reached)));
}

}  // namespace

void share_for_good(TensorState& tensor) {
  tensor.root().is_shared_for_good.store(true, std::memory_order_relaxed);
  tensor.root().has_foreign_bytes.store(true, std::memory_order_relaxed);
}

void begin_loan(TensorState& tensor) {
  TensorState& root = tensor.root();
  std::shared_ptr<KeptMemory> kept;
  const std::scoped_lock lock(keeping_mutex);
  kept = root.kept.lock();
  if (kept != nullptr) {
    *kept = copy_reach(state_of(reached_by(root)));
  }

  root.kept.reset();
  ++root.loans;
  if (!root.is_constant()) {
    root.has_foreign_bytes.store(true, std::memory_order_relaxed);
  }
}

void end_loan(TensorState& tensor) { --tensor.root().loans; }

bool is_shared_now(TensorState& tensor) {
  return tensor.root().is_shared_for_good.load(std::memory_order_relaxed) ||
         tensor.root().loans > 0;
}

std::shared_ptr<KeptMemory> keep_memory(TensorState& tensor) {
  if (tensor.is_constant() || is_empty(tensor)) {
    return nullptr;
  }

  std::unique_lock lock(keeping_mutex);
  if (is_shared_now(tensor)) {
    lock.unlock();
    return copy_now(tensor);
  }

  std::shared_ptr<KeptMemory> kept = tensor.root().kept.lock();
  if (kept == nullptr) {
    kept = std::make_shared<KeptMemory>();
    tensor.root().kept = kept;
  }
  return kept;
}

Tensor kept_elements(const KeptMemory& kept, TensorState& tensor) {
  const std::scoped_lock lock(keeping_mutex);
  if (!kept.copy) {
    return share_handle(tensor);
  }
  if (kept.source == nullptr) {
    return kept.copy;
  }
  return make_view(state_of(kept.copy), tensor,
                   static_cast<const std::byte*>(tensor.data) - kept.source);
}

bool have_same_bytes(TensorState& first, TensorState& second) {
  return &first == &second || std::memcmp(state_of(on_host(first)).data,
                                          state_of(on_host(second)).data, bytes_of(first)) == 0;
}

}  // namespace tenon::detail
