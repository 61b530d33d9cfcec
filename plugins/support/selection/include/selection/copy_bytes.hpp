#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tenon::selection {

/// Copies from `kWord` to twice as many bytes, as two words that may overlap.
template <int64_t kWord>
void copy_two_words(std::byte* to, const std::byte* from, int64_t bytes) {
  std::memcpy(to, from, kWord);
  std::memcpy(to + bytes - kWord, from + bytes - kWord, kWord);
}

/// `memcpy` for loops over rows that may be short, where the call would cost more than the copy.
inline void copy_bytes(void* target, const void* source, int64_t bytes) {
  auto* to = static_cast<std::byte*>(target);
  const auto* from = static_cast<const std::byte*>(source);
  if (bytes > 32) {
    std::memcpy(to, from, bytes);
  } else if (bytes >= 16) {
    copy_two_words<16>(to, from, bytes);
  } else if (bytes >= 8) {
    copy_two_words<8>(to, from, bytes);
  } else if (bytes >= 4) {
    copy_two_words<4>(to, from, bytes);
  } else if (bytes >= 2) {
    copy_two_words<2>(to, from, bytes);
  } else if (bytes == 1) {
    *to = *from;
  }
}

}  // namespace tenon::selection
