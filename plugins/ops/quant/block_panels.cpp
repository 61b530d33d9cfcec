#include "block_panels.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>

#include "routines.hpp"

namespace tenon::quant {
namespace {

/// A packed constant starts with its layout, so that it can be unpacked.
constexpr int64_t kLayoutBytes = TENON_ALIGNMENT;
static_assert(sizeof(BlockLayout) <= kLayoutBytes);

/// Calls `visit(place in the array, place in the panels, bytes)` for each word of some panels.
template <typename Visit>
void for_each_word(const BlockLayout& layout, int64_t begin, int64_t end, const Visit& visit) {
  const int64_t step = layout.word_bytes * layout.panel_width;
  for (int64_t panel = begin; panel < end; ++panel) {
    const int64_t first = panel % layout.matrix_panels() * layout.panel_width;
    const int64_t columns_before = (panel / layout.matrix_panels() * layout.columns) + first;
    int64_t plain = columns_before * layout.block_count * layout.block_bytes;

    for (int64_t column = 0; column < std::min(layout.panel_width, layout.columns - first);
         ++column) {
      const int64_t top = (panel * layout.panel_bytes()) + (column * layout.word_bytes);
      for (int64_t block = 0; block < layout.block_count; ++block, plain += layout.block_bytes) {
        int64_t packed = top + (block * layout.block_words * step);
        for (int64_t byte = layout.skipped_bytes; byte < layout.block_bytes;
             byte += layout.word_bytes, packed += step) {
          visit(plain + byte, packed, std::min(layout.word_bytes, layout.block_bytes - byte));
        }
      }
    }
  }
}

/// A whole word is copied without a call.
void copy_word(std::byte* target, const std::byte* source, int64_t bytes) {
  if (bytes == kWordBytes) {
    std::memcpy(target, source, kWordBytes);
  } else {
    std::memcpy(target, source, bytes);
  }
}

template <typename Task>
void for_block_panels(const BlockLayout& layout, Threads threads, const Task& task) {
  threads.parallel_for(layout.panel_count(), grain_for(layout.panel_bytes()), task);
}

void pack_blocks(const BlockLayout& layout, const std::byte* array, std::byte* panels,
                 Threads threads) {
  for_block_panels(layout, threads, [&](int64_t begin, int64_t end) {
    std::fill(panels + (begin * layout.panel_bytes()), panels + (end * layout.panel_bytes()),
              std::byte{0});
    for_each_word(layout, begin, end, [&](int64_t plain, int64_t packed, int64_t bytes) {
      copy_word(panels + packed, array + plain, bytes);
    });
  });
}

void unpack_blocks(const void* form, const TensorView& constant, Threads threads) {
  const auto& layout = *static_cast<const BlockLayout*>(form);
  const std::byte* panels = static_cast<const std::byte*>(form) + kLayoutBytes;
  if (layout.skipped_bytes != 0) {
    std::fill_n(constant.data(), constant.bytes(), std::byte{0});
  }
  for_block_panels(layout, threads, [&](int64_t begin, int64_t end) {
    for_each_word(layout, begin, end, [&](int64_t plain, int64_t packed, int64_t bytes) {
      copy_word(constant.data() + plain, panels + packed, bytes);
    });
  });
}

/// The layout that leaves out the low halves of floats, if they are all 0.
BlockLayout shortened_for(BlockLayout layout, const TensorView& floats) {
  const auto is_short = [](float number) { return (std::bit_cast<uint32_t>(number) << 16) == 0; };
  if (std::ranges::all_of(floats.elements<float>(), is_short)) {
    layout.word_bytes = layout.skipped_bytes = sizeof(uint16_t);
  }
  return layout;
}

}  // namespace

BlockPanels::BlockPanels(PrepareContext& ctx, int input, const BlockLayout& layout,
                         bool may_shorten)
    : input_(input), layout_(layout) {
  const Dim bytes = Dim(layout.panel_bytes()) * layout.panel_count();
  if (!ctx.is_constant(input)) {
    scratch_ = WorkspaceBuffer<>(ctx, bytes);
    return;
  }

  const std::string key =
      to_text(may_shorten ? "short " : "", "block panels of ", layout.panel_width, " in ",
              layout.columns, ", ", layout.block_count, "x", layout.block_words);
  const auto pack = [&](const TensorView& array, void* form) {
    const auto* chosen =
        new (form) BlockLayout(may_shorten ? shortened_for(layout, array) : layout);
    pack_blocks(*chosen, array.data(), static_cast<std::byte*>(form) + kLayoutBytes, ctx.threads());
  };
  const void* form =
      ctx.pack_reversibly<unpack_blocks>(input, key, (bytes + kLayoutBytes).value(), pack);
  layout_ = *static_cast<const BlockLayout*>(form);
  constant_ = static_cast<const std::byte*>(form) + kLayoutBytes;
}

const std::byte* BlockPanels::data(const KernelContext& ctx) const {
  if (constant_ != nullptr) {
    return constant_;
  }
  pack_blocks(layout_, ctx.input(input_).data(), scratch_.data(ctx), ctx.threads());
  return scratch_.data(ctx);
}

}  // namespace tenon::quant
