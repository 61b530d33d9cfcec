#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tenon::detail {

/// A 128-bit hash: wide enough to stand for what was hashed, though not against an adversary.
class Digest {
 public:
  Digest& add(uint64_t word) {
    low_ = mix(low_ ^ word) + high_;
    high_ = mix(high_ + std::rotl(word, 29)) ^ low_;
    return *this;
  }

  Digest& add(const Digest& other) { return add(other.low_).add(other.high_); }

  Digest& add_address(const void* address) { return add(reinterpret_cast<uintptr_t>(address)); }

  Digest& add_bytes(const void* data, size_t bytes) {
    add(bytes);
    for (size_t offset = 0; offset < bytes; offset += sizeof(uint64_t)) {
      uint64_t word = 0;
      const size_t rest = bytes - offset;
      std::memcpy(&word, static_cast<const char*>(data) + offset,
                  rest < sizeof(word) ? rest : sizeof(word));
      add(word);
    }
    return *this;
  }

  Digest& add_text(std::string_view text) { return add_bytes(text.data(), text.size()); }

  bool operator==(const Digest&) const = default;

  struct Hash {
    size_t operator()(const Digest& digest) const { return digest.low_; }
  };

 private:
  // The finaliser of SplitMix64.
  static uint64_t mix(uint64_t word) {
    word = (word ^ (word >> 30U)) * 0xBF58476D1CE4E5B9U;
    word = (word ^ (word >> 27U)) * 0x94D049BB133111EBU;
    return word ^ (word >> 31U);
  }

  uint64_t low_ = 0x9E3779B97F4A7C15U;
  uint64_t high_ = 0x243F6A8885A308D3U;
};

}  // namespace tenon::detail
