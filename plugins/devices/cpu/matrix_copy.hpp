#pragma once

#include <cstdint>

namespace tenon::cpu {

/// The layout of a copy from a matrix of any strides to one with dense rows. Strides count
/// elements.
struct MatrixCopy {
  int64_t element_bytes;
  int64_t rows;
  int64_t columns;
  int64_t from_row_stride;
  int64_t from_column_stride;
  int64_t to_row_stride;
};

/// Copies, fills or transposes, as the strides ask. It does no blocking: the matrix should be
/// small.
void copy_matrix(const MatrixCopy& layout, const void* from, void* to);

}  // namespace tenon::cpu
