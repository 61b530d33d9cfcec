#pragma once

#include <memory>
#include <tenon/core/tensor.hpp>

namespace tenon {

namespace detail {
struct KeptMemory;
}

/// Whether a tensor's memory can be written behind Tenon's back: it came from `over` or DLPack, is
/// lent through DLPack, or was ever handed out by `mutable_data`.
[[nodiscard]] bool is_shared(const Tensor& tensor);

/// Keeps a tensor's elements from the writes that `Tensor::version` cannot count. It copies them
/// only if their memory is shared, or once it is lent. It does not keep the tensor alive.
class Snapshot {
 public:
  /// Keeps nothing, and so matches anything.
  Snapshot() = default;

  explicit Snapshot(const Tensor& tensor);

  /// Both take the tensor that it was made of, or an alias, whose version must be the same.
  [[nodiscard]] Tensor restored(const Tensor& tensor) const;
  [[nodiscard]] bool matches(const Tensor& tensor) const;

 private:
  std::shared_ptr<detail::KeptMemory> kept_;
};

}  // namespace tenon
