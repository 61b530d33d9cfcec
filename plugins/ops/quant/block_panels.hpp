#pragma once

#include <cstddef>
#include <cstdint>

#include "operands.hpp"

namespace tenon::quant {

/// How a dense array of (matrices, columns, blocks, bytes) lies in panels, where a word of each
/// column follows a word of the one before. Blocks and each matrix's last panel are filled up with
/// zeros.
struct BlockLayout {
  int64_t matrices;
  int64_t columns;
  int64_t block_count;
  int64_t block_bytes;
  int64_t block_words;  ///< With the filling.
  int64_t word_bytes;   ///< 1, 2 or 4.
  int64_t panel_width;
  int64_t skipped_bytes = 0;  ///< At the start of each block. They are all 0.

  [[nodiscard]] int64_t matrix_panels() const { return pieces_of(columns, panel_width); }
  [[nodiscard]] int64_t panel_count() const { return matrices * matrix_panels(); }

  [[nodiscard]] int64_t panel_bytes() const {
    return block_count * block_words * word_bytes * panel_width;
  }
};

/// A kernel's input in panels: packed once if it is a constant, and else in each run.
class BlockPanels {
 public:
  /// With `may_shorten`, a constant of floats that are all bfloat16 values is held as those. Such
  /// are the scales of weights that were trained in bfloat16, and there is then less to read.
  BlockPanels(PrepareContext& ctx, int input, const BlockLayout& layout, bool may_shorten = false);

  /// The first panel, for one run.
  [[nodiscard]] const std::byte* data(const KernelContext& ctx) const;

  [[nodiscard]] int64_t panel_bytes() const { return layout_.panel_bytes(); }
  [[nodiscard]] bool is_shortened() const { return layout_.skipped_bytes != 0; }

 private:
  int input_;
  BlockLayout layout_;
  const std::byte* constant_ = nullptr;
  WorkspaceBuffer<> scratch_;
};

}  // namespace tenon::quant
