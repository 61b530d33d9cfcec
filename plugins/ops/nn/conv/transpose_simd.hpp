#pragma once

#include <cstdint>

namespace tenon::nn {

/// The floats in the widest vector that the processor has.
int64_t vector_lanes();

/// A matrix (rows, columns), and the place for its transpose. Strides lead from row to row.
struct Transposition {
  const float* from;
  int64_t from_stride;
  float* to;
  int64_t to_stride;
  int64_t rows;
  int64_t columns;
};

void transpose_matrix(const Transposition& matrix);

}  // namespace tenon::nn
