#pragma once

#include <cstdint>
#include <tenon/sdk/dtype.hpp>

#include "gemm/gemm.hpp"

/// Right operands that take no more memory than a model gives them: those of 16-bit floats, which
/// stay so and are widened in registers, and those that are never packed as a whole.
namespace tenon::gemm {

/// A matrix of float32 or of a 16-bit float. Its strides count elements.
struct Weights {
  void* data;
  sdk::DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

/// Writes `packed_count` elements of the same dtype, for a product with that `packed_dtype`.
void pack_weights(const Weights& right, void* packed, sdk::Threads threads = sdk::Threads());

/// Undoes `pack_weights`.
void unpack_weights(const void* packed, const Weights& right, sdk::Threads threads);

/// Multiplies by a matrix where it lies, whose columns have adjacent elements. `product.packed` is
/// not read. `scratch` has `packed_count(depth, 1)` floats for each thread.
void multiply_unpacked(const Product& product, const Weights& right, float* scratch,
                       sdk::Threads threads);

}  // namespace tenon::gemm
