#include "staging.hpp"

#include <algorithm>
#include <cstring>

namespace tenon::cuda {

void Staging::upload(std::byte* to, const std::byte* from, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (uint64_t done = 0; done < bytes; done += kPieceBytes) {
    const uint64_t piece = std::min(kPieceBytes, bytes - done);
    const Buffer& buffer = next_buffer();

    check(cudaEventSynchronize(buffer.last_use.get()), "copying to the GPU");
    std::memcpy(buffer.memory, from + done, piece);
    enqueue(buffer, to + done, buffer.memory, piece);
  }
}

void Staging::download(std::byte* to, const std::byte* from, uint64_t bytes) {
  const auto piece_at = [&](uint64_t offset) { return std::min(kPieceBytes, bytes - offset); };
  const auto fetch = [&](uint64_t offset) -> const Buffer* {
    if (offset >= bytes) {
      return nullptr;
    }
    const Buffer& buffer = next_buffer();
    enqueue(buffer, buffer.memory, from + offset, piece_at(offset));
    return &buffer;
  };

  const std::scoped_lock lock(mutex_);
  const Buffer* arriving = fetch(0);
  for (uint64_t done = 0; arriving != nullptr; done += kPieceBytes) {
    const Buffer* following = fetch(done + kPieceBytes);
    check(cudaEventSynchronize(arriving->last_use.get()), "copying to the host");
    std::memcpy(to + done, arriving->memory, piece_at(done));
    arriving = following;
  }
}

Staging::Buffer& Staging::next_buffer() {
  if (memory_ == nullptr) {
    memory_ = make_pinned_memory(kBufferCount * kPieceBytes);
  }

  const size_t index = turn_++ % kBufferCount;
  Buffer& buffer = buffers_[index];
  if (buffer.last_use == nullptr) {
    buffer.memory = static_cast<std::byte*>(memory_.get()) + (index * kPieceBytes);
    buffer.last_use = make_event();
  }
  return buffer;
}

void Staging::enqueue(const Buffer& buffer, void* to, const void* from, uint64_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "enqueuing a copy");
  check(cudaEventRecord(buffer.last_use.get(), stream_), "enqueuing a copy");
}

}  // namespace tenon::cuda
