#pragma once

#include <cstddef>
#include <cstdint>

/// Stores that go past the caches, and so do not first read the memory that they overwrite.
namespace tenon::cpu {

/// An output of this size has left the caches anyway by the time that it is read.
inline constexpr int64_t kStreamedBytes = int64_t{32} << 20;

void stream_bytes(const std::byte* from, std::byte* to, int64_t bytes);

/// Makes this thread's streamed stores visible to the others.
void finish_streaming();

}  // namespace tenon::cpu
