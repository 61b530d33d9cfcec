#pragma once

#include <memory>
#include <mutex>
#include <tenon/core/tensor.hpp>
#include <unordered_map>

#include "base/digest.hpp"

namespace tenon::detail {

/// The constants that a function's plans have computed, for as long as one of them is in use. A new
/// plan finds the same tensors, and with them their packed forms and their copies on devices.
class ConstantCache {
 public:
  /// Null if there is none.
  std::shared_ptr<const Tensor> find(const Digest& recipe);

  /// Gives the tensor that is there already, if another thread was faster.
  std::shared_ptr<const Tensor> add(const Digest& recipe, Tensor constant);

 private:
  std::mutex mutex_;
  std::unordered_map<Digest, std::weak_ptr<const Tensor>, Digest::Hash> entries_;
  size_t next_purge_ = 0;
};

}  // namespace tenon::detail
