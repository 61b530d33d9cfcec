#pragma once

#include <cstdint>

namespace tenon::indexing {

/// An axis of `x` that an index chooses a place on, as in indexing.cuh.
struct IndexedAxis {
  int64_t size;
  int64_t stride;
};

}  // namespace tenon::indexing
