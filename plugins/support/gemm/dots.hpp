#pragma once

#include "gemm/weights.hpp"

namespace tenon::gemm {

/// Writes the bias plus each row's dot product with each column, whose elements are adjacent.
void write_dots(const Product& product, const Weights& right);

}  // namespace tenon::gemm
