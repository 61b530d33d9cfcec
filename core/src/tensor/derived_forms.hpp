#pragma once

#include <functional>
#include <mutex>
#include <tenon/core/tensor.hpp>
#include <unordered_map>

#include "base/digest.hpp"

namespace tenon::detail {

/// What was made from one constant: copies on devices, and packed forms. They live as long as it
/// does, so every plan, function and mode shares them.
class DerivedForms {
 public:
  /// The form of a constant, or of a view of one, that `key` names. `make` makes it the first time.
  static Tensor get(TensorState& constant, Digest key, const std::function<Tensor()>& make);

 private:
  std::recursive_mutex mutex_;
  std::unordered_map<Digest, Tensor, Digest::Hash> forms_;
};

}  // namespace tenon::detail
