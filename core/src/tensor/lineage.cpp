#include "tensor/lineage.hpp"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <mutex>
#include <unordered_set>
#include <utility>
#include <vector>

namespace tenon::detail {

using Lineages = std::vector<std::shared_ptr<Lineage>>;

/// What outlives a tensor that was read while a graph was being built.
struct Lineage {
  /// Only the outermost destructor frees sources, so that a long chain does not overflow the stack.
  ~Lineage() {
    thread_local Lineages* pending = nullptr;
    if (pending != nullptr) {
      std::ranges::move(sources, std::back_inserter(*pending));
      return;
    }

    pending = &sources;
    while (!sources.empty()) {
      const std::shared_ptr<Lineage> freed = std::move(sources.back());
      sources.pop_back();
    }
    pending = nullptr;
  }

  Lineages sources;
  Tensor witness;
  bool is_attached = false;
  std::atomic<bool> has_ended = false;
};

namespace {

/// Guards every lineage, as many threads may trace code that reads one tensor.
std::mutex lineage_mutex;

bool has_attachment(const TensorState& tensor) {
  return tensor.extras != nullptr && tensor.extras->attachment != nullptr;
}

bool can_have_gradient(const Tensor& tensor) {
  return tensor && sdk::kFloats.contains(dtype_of(state_of(tensor)));
}

const std::shared_ptr<Lineage>& lineage_of(TensorState& tensor) {
  if (tensor.lineage == nullptr) {
    tensor.lineage = std::make_shared<Lineage>();
    tensor.lineage->is_attached = has_attachment(tensor);
  }
  return tensor.lineage;
}

/// Puts their own sources in place of the tensors that have ended, so a loop leaves no chain.
void shorten(Lineage& lineage) {
  Lineages kept;
  for (const std::shared_ptr<Lineage>& source : lineage.sources) {
    if (!source->has_ended) {
      kept.push_back(source);
    } else if (source->is_attached) {
      source->sources.clear();
      lineage.sources = {std::shared_ptr(source)};
      return;
    } else {
      kept.insert(kept.end(), source->sources.begin(), source->sources.end());
    }
  }

  std::ranges::sort(kept);
  kept.erase(std::unique(kept.begin(), kept.end()), kept.end());
  lineage.sources = std::move(kept);
}

void update_witness(const Lineage& lineage) {
  if (lineage.witness) {
    state_of(lineage.witness).ensure_extras().attachment =
        lineage.is_attached ? std::make_shared<char>() : nullptr;
  }
}

/// A view's witness is a view of its root's, which counts the versions.
const Tensor& ensure_witness(TensorState& tensor) {
  Lineage& lineage = *lineage_of(tensor);
  if (!lineage.witness) {
    lineage.witness = make_shell(*tensor.device, dtype_of(tensor), Sizes());
    if (tensor.base != nullptr) {
      state_of(lineage.witness).share(state_of(ensure_witness(*tensor.base)), 0);
    }
    update_witness(lineage);
  }
  return lineage.witness;
}

}  // namespace

void derive(std::span<const Tensor> results, std::span<const Tensor> sources) {
  const std::scoped_lock lock(lineage_mutex);
  Lineages found;
  for (const Tensor& source : sources) {
    if (can_have_gradient(source)) {
      shorten(*found.emplace_back(lineage_of(state_of(source))));
    }
  }

  for (const Tensor& result : results) {
    if (!found.empty() && can_have_gradient(result) && state_of(result).lineage == nullptr) {
      lineage_of(state_of(result))->sources = found;
    }
  }
}

void inherit_lineage(const Tensor& form, const Tensor& constant) {
  const std::scoped_lock lock(lineage_mutex);
  if (state_of(constant).lineage != nullptr && state_of(form).lineage == nullptr) {
    lineage_of(state_of(form))->sources = {state_of(constant).lineage};
  }
}

bool stems_from_attachment(std::span<const Tensor> tensors) {
  const std::scoped_lock lock(lineage_mutex);
  std::vector<const Lineage*> pending;
  for (const Tensor& tensor : tensors) {
    if (has_attachment(state_of(tensor))) {
      return true;
    }
    pending.push_back(state_of(tensor).lineage.get());
  }

  std::unordered_set<const Lineage*> seen;
  while (!pending.empty()) {
    const Lineage* next = pending.back();
    pending.pop_back();
    if (next == nullptr || !seen.insert(next).second) {
      continue;
    }
    if (next->is_attached) {
      return true;
    }
    for (const std::shared_ptr<Lineage>& source : next->sources) {
      pending.push_back(source.get());
    }
  }
  return false;
}

Tensor witness_of(TensorState& tensor) {
  const std::scoped_lock lock(lineage_mutex);
  return ensure_witness(tensor);
}

void note_attachment(TensorState& tensor) {
  const std::scoped_lock lock(lineage_mutex);
  tensor.lineage->is_attached = has_attachment(tensor);
  update_witness(*tensor.lineage);
}

void note_write(TensorState& root) {
  const std::scoped_lock lock(lineage_mutex);
  if (root.lineage->witness) {
    ++state_of(root.lineage->witness).version;
  }
}

void note_end(TensorState& tensor) { tensor.lineage->has_ended = true; }

}  // namespace tenon::detail
