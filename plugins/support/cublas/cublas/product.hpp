#pragma once

#include <cublasLt.h>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "cublas/epilogue.hpp"
#include "cublas/method.hpp"

namespace tenon::cuda {

/// Where the elements of a batch of matrices are, in elements.
struct MatrixStrides {
  int64_t batch = 0;
  int64_t row = 0;
  int64_t column = 0;
};

/// A batch of products of (rows, depth) by (depth, columns), whose output and residual are dense.
struct Product {
  sdk::DType dtype;
  int64_t batch = 1;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  MatrixStrides left;
  MatrixStrides right;
  Epilogue epilogue;

  /// Whether cuBLASLt takes its dtype, sizes and strides.
  [[nodiscard]] bool suits_library() const;

  /// It must suit the library.
  [[nodiscard]] Problem problem() const;

  [[nodiscard]] OutputLayout output() const {
    return {.dtype = dtype, .count = batch * rows * columns, .channels = columns};
  }
};

/// cuBLASLt, for one runtime.
class Cublas {
 public:
  /// The methods for a product that suits the library: a few if `many`, and else at most one.
  Methods methods(const sdk::PrepareContext& ctx, const Product& product, bool many);

 private:
  std::shared_ptr<cublasLtContext> handle_for(const Gpu& gpu);

  std::mutex mutex_;
  std::map<int, std::shared_ptr<cublasLtContext>> handles_;
};

}  // namespace tenon::cuda
