/// DLPack for hosts that know where the other library enqueues its work. `Tensor::from_dlpack` and
/// `Tensor::to_dlpack` are these functions with `PeerStream::unknown`.
#pragma once

#include <cstdint>
#include <tenon/core/device.hpp>
#include <tenon/core/tensor.hpp>

namespace tenon {

/// Where the other library uses a device's memory.
enum class PeerStream : uint8_t {
  /// Anywhere, so the whole device is waited for; unless it is on a stream of the host's own, which
  /// is then taken to be the peer's.
  unknown,

  /// On the default stream, such as CUDA's legacy one.
  standard,

  /// The caller orders the two sides' work.
  arranged,
};

/// The device that a tensor with this DLDevice would belong to.
[[nodiscard]] Device dlpack_device(const Device& preferred, int type, int index);

/// Takes over a tensor, whose later uses follow the producer's work so far. Its deleter is called
/// only once they are done.
[[nodiscard]] Tensor import_dlpack(const Device& preferred, DLManagedTensorVersioned* managed,
                                   PeerStream producer);

/// Lends a tensor. Unless the order is arranged, this waits for its device and throws if any work
/// failed, and after the deleter the memory is reused only behind the consumer's work.
[[nodiscard]] DLManagedTensorVersioned* export_dlpack(const Tensor& tensor, PeerStream consumer);

}  // namespace tenon
