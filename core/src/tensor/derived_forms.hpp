#pragma once

#include <functional>
#include <mutex>
#include <tenon/core/tensor.hpp>
#include <unordered_map>

#include "base/digest.hpp"

namespace tenon::detail {

/// What was made from one constant: copies on devices, and packed forms. Every plan and function
/// shares them. Of those that nothing uses only the newest stay, for the next eager call.
class DerivedForms {
 public:
  /// The form of a constant, or of a view of one, that `key` names. `make` makes it the first time.
  static Tensor get(TensorState& constant, Digest key, const std::function<Tensor()>& make);

  /// Frees all forms of a constant that nothing uses.
  static void trim(TensorState& constant);

 private:
  struct Form {
    Tensor tensor;
    int64_t bytes_made_until;
  };

  /// Frees the unused forms that were made at least so many bytes of forms ago.
  void drop_unused(int64_t spared_bytes);

  std::recursive_mutex mutex_;
  std::unordered_map<Digest, Form, Digest::Hash> forms_;
  int64_t bytes_made_ = 0;
  int64_t next_drop_ = 0;
};

}  // namespace tenon::detail
