#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "handles.hpp"

namespace tenon::cuda {

/// A ring of pinned buffers, through which copies between the host and a stream pass in pieces. The
/// host moves one piece while the GPU moves the next. The buffers are pinned on first use.
class Staging {
 public:
  explicit Staging(cudaStream_t stream) : stream_(stream) {}

  /// Returns once `from` has been read, which may be before the stream gets to the copy.
  void upload(std::byte* to, const std::byte* from, uint64_t bytes);

  /// Returns once `to` has been written.
  void download(std::byte* to, const std::byte* from, uint64_t bytes);

 private:
  static constexpr uint64_t kPieceBytes = uint64_t{512} << 10;
  static constexpr size_t kBufferCount = 16;

  struct Buffer {
    std::byte* memory = nullptr;
    OwnedEvent last_use;
  };

  Buffer& next_buffer();
  void enqueue(const Buffer& buffer, void* to, const void* from, uint64_t bytes);

  cudaStream_t stream_;
  std::mutex mutex_;
  OwnedPinnedMemory memory_;
  std::array<Buffer, kBufferCount> buffers_;
  size_t turn_ = 0;
};

}  // namespace tenon::cuda
