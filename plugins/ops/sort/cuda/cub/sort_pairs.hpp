#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace tenon::sort {

/// Keys with an index for each, and as much memory again for the sort to move them to and fro.
struct Pairs {
  int32_t count = 0;

  /// The low bits of a key that count. A key is a uint32_t if that holds them, and else a uint64_t.
  int key_bits = 0;

  void* keys = nullptr;
  void* spare_keys = nullptr;
  uint32_t* order = nullptr;
  uint32_t* spare_order = nullptr;
};

/// Enqueues a stable sort by rising key, and points `pairs.order` at whichever memory will hold the
/// sorted indices. If `scratch` is null, it only sets `scratch_bytes`.
cudaError_t sort_pairs(void* scratch, size_t& scratch_bytes, Pairs& pairs, cudaStream_t stream);

}  // namespace tenon::sort
