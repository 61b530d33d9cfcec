#pragma once

#include <cstdint>

namespace tenon::nn {

/// Adjacent rows for a layer norm, each of at least one element.
template <typename T>
struct LayerNormRows {
  const T* x;
  T* y;
  int64_t rows;
  int64_t length;
  const T* scale;  ///< Null if there is none.
  const T* bias;   ///< Null if there is none.
  T epsilon;
};

void normalize_rows(const LayerNormRows<float>& rows);

}  // namespace tenon::nn
