#pragma once

#include <cstdint>
#include <optional>

#include "block_panels.hpp"
#include "operands.hpp"
#include "routines.hpp"

namespace tenon::quant {

enum BlockInput { kActivations, kBlocks, kBlockScales, kBlockZeros, kBlockBias, kLevels, kRoutes };

inline constexpr int kBlockInputCount = kRoutes + 1;

/// The kernel of `block_matmul`.
class BlockProduct {
 public:
  explicit BlockProduct(PrepareContext& ctx);

  void run(KernelContext& ctx) const;

 private:
  /// How an input lies in panels, if a block has so many bytes that fill so many words.
  [[nodiscard]] BlockLayout layout(int64_t bytes, int64_t words, int64_t word_bytes) const;

  void stage_row(const float* x, std::byte* target) const;

  /// The first panel of the first matrix, for all rows.
  [[nodiscard]] BlockPanel first_panel(const KernelContext& ctx) const;

  void multiply(Threads threads, const BlockPanel& whole, int64_t matrix, int64_t first_row,
                int64_t row_count) const;

  const Routines* routines_;
  bool rounds_;
  int bits_;
  int64_t rows_;
  int64_t matrices_;
  int64_t columns_;
  int64_t depth_;
  int64_t block_count_;
  int64_t block_size_;
  int64_t block_length_;  ///< With its filling.
  int64_t panel_width_;
  int64_t row_bytes_;  ///< Of `x`, as the routines read it.
  BlockPanels weights_;
  BlockPanels scales_;
  std::optional<BlockPanels> zeros_;
  WorkspaceBuffer<> staged_;
};

}  // namespace tenon::quant
