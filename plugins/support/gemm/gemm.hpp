#pragma once

#include <cstdint>
#include <tenon/sdk/dtype.hpp>
#include <tenon/sdk/threads.hpp>

/// A float32 matrix product whose right operand is packed. One packed form serves every row count,
/// and nothing is compiled per shape. Results do not depend on the number of threads.
namespace tenon::gemm {

/// A matrix of any strides, which count elements.
struct Matrix {
  const float* data;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;
  int64_t column_stride;
};

/// The packed form is a row of panels, each a row-major matrix of this many columns. The last is
/// filled up with zeros.
int64_t panel_width();

/// The number of floats in the packed form of a matrix.
int64_t packed_count(int64_t depth, int64_t columns);

/// Writes the packed form of a right operand.
void pack(const Matrix& right, float* packed, sdk::Threads threads = sdk::Threads());

/// Undoes `pack`, into a matrix with the sizes and strides of `like`.
void unpack(const float* packed, const Matrix& like, float* right, sdk::Threads threads);

/// A strict GELU gives NaN at minus infinity.
enum class Activation { none, relu, gelu, gelu_tanh, strict_gelu, strict_gelu_tanh };

/// Makes a product `activation(product + bias) + residual` while it is in cache.
struct Epilogue {
  const float* bias = nullptr;  ///< One per column.
  Activation activation = Activation::none;
  const float* residual = nullptr;  ///< It must not overlap the output.
  int64_t residual_stride = 0;
};

/// `left` (rows, depth) times a packed matrix (depth, columns). The elements of a row are adjacent,
/// and strides lead from one row to the next.
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* left;
  int64_t left_stride;
  const float* packed;
  float* output;
  int64_t output_stride;
  Epilogue epilogue = {};

  /// With a 16-bit float, each float of `packed` holds two elements: see weights.hpp.
  sdk::DType packed_dtype = sdk::DType::float32;
};

/// The grain of a loop whose items are products of these sizes.
int64_t grain_for(int64_t rows, int64_t columns, int64_t depth);

void multiply(const Product& product, sdk::Threads threads = sdk::Threads());

}  // namespace tenon::gemm
