#pragma once

#include <cstddef>
#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::quant {

/// How a dense array of (columns, blocks, bytes) lies in panels, where a word of each column
/// follows a word of the one before. Blocks and the last panel are filled up with zeros.
struct BlockLayout {
  int64_t columns;
  int64_t block_count;
  int64_t block_bytes;
  int64_t block_words;  ///< With the filling.
  int64_t word_bytes;   ///< 1 or 4.
  int64_t panel_width;

  [[nodiscard]] int64_t panel_bytes() const {
    return block_count * block_words * word_bytes * panel_width;
  }
};

/// A kernel's input in panels: packed once if it is a constant, and else in each run.
class BlockPanels {
 public:
  BlockPanels(sdk::PrepareContext& ctx, int input, const BlockLayout& layout);

  /// The first panel, for one run.
  [[nodiscard]] const std::byte* data(const sdk::KernelContext& ctx) const;

  [[nodiscard]] int64_t panel_bytes() const { return layout_.panel_bytes(); }

 private:
  int input_;
  BlockLayout layout_;
  const std::byte* constant_ = nullptr;
  sdk::WorkspaceBuffer<> scratch_;
};

}  // namespace tenon::quant
