#pragma once

#include "gemm/gemm.hpp"

/// The work on single panels, in the widest vectors that the processor has.
namespace tenon::gemm {

/// The most rows whose sums stay in registers together, on any processor.
inline constexpr int64_t kTileRows = 12;

/// A block of the left operand stays in the second-level cache while the panels stream past it.
inline constexpr int64_t kBlockRows = 12 * kTileRows;
inline constexpr int64_t kBlockDepth = 512;

/// What the elements of a panel may be.
inline constexpr sdk::DTypeSet kPackedDTypes = sdk::kHalves | sdk::DType::float32;

/// One block, of at least one row, times one panel.
struct PanelProduct {
  Product product;

  /// Whether it adds to the output, which holds the bias and the sums of earlier parts.
  bool continues;

  /// As much packed memory as it reads itself, to be fetched meanwhile for the next one.
  const float* upcoming;
};

/// Returns whether all sums were finite, before the residual and the activation.
bool multiply_panel(const PanelProduct& panel);

/// Applies the rest of the epilogue to an output that holds the sums and the bias already. Returns
/// whether those were finite.
inline bool finish_panel(Product product) {
  product.depth = 0;
  return multiply_panel({.product = product, .continues = true, .upcoming = product.packed});
}

/// Packs a matrix of at most `panel_width()` columns.
void pack_panel(const Matrix& right, float* panel);

}  // namespace tenon::gemm
