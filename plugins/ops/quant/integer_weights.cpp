#include "integer_weights.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <span>
#include <string>
#include <type_traits>

namespace tenon::quant {
namespace {

/// The start of a packed form. The sums of the columns follow it, and then the panels.
struct alignas(TENON_ALIGNMENT) WeightHeader {
  WeightLayout layout;
  bool is_narrow;
};

int64_t panels_start(const WeightLayout& layout) {
  const int64_t sum_bytes = layout.panel_count() * layout.panel_width * kWordBytes;
  return sizeof(WeightHeader) + (pieces_of(sum_bytes, TENON_ALIGNMENT) * TENON_ALIGNMENT);
}

PackedWeights parts_of(const void* form) {
  const auto* header = static_cast<const WeightHeader*>(form);
  return {.column_sums = reinterpret_cast<const int32_t*>(header + 1),
          .panels = static_cast<const int8_t*>(form) + panels_start(header->layout),
          .is_narrow = header->is_narrow};
}

/// The place of the element with a row-major number in the axes from `first` up to `last`.
int64_t place_of(const TensorView& tensor, int64_t first, int64_t last, int64_t number) {
  int64_t place = 0;
  for (int64_t axis = last - 1; axis >= first; --axis) {
    place += number % tensor.shape()[axis] * tensor.strides()[axis];
    number /= tensor.shape()[axis];
  }
  return place;
}

/// Where a tensor holds the weights of one word for each column of a panel.
struct WordRow {
  /// Those of the first column. Past the end of a segment, the last one stands again.
  std::array<uint8_t*, kWordBytes> bytes;
  int64_t byte_count;
  int64_t columns;
  int64_t stride;
};

/// Calls `visit(row, its number)` for each row of words in one panel.
template <typename Visit>
void for_each_row(const WeightLayout& layout, const TensorView& tensor, int64_t panel,
                  const Visit& visit) {
  const int64_t rank = tensor.rank();
  const int64_t group = panel / layout.group_panels();
  const int64_t first = panel % layout.group_panels() * layout.panel_width;
  const int64_t stride = layout.has_filters ? tensor.strides().front() : tensor.strides().back();
  const int64_t group_start =
      layout.has_filters ? group * layout.columns * stride : place_of(tensor, 0, rank - 2, group);

  const auto weight_at = [&](int64_t level) {
    const int64_t place = layout.has_filters ? (level % tensor.size(1) * tensor.strides()[1]) +
                                                   place_of(tensor, 2, rank, level / tensor.size(1))
                                             : level * tensor.strides()[rank - 2];
    return tensor.data<uint8_t>() + group_start + (first * stride) + place;
  };

  int64_t number = 0;
  for (int64_t segment = 0; segment < layout.segment_count; ++segment) {
    for (int64_t start = 0; start < layout.segment_length; start += kWordBytes) {
      WordRow row{.bytes = {},
                  .byte_count = std::min(kWordBytes, layout.segment_length - start),
                  .columns = std::min(layout.panel_width, layout.columns - first),
                  .stride = stride};
      for (int64_t byte = 0; byte < kWordBytes; ++byte) {
        row.bytes[byte] = weight_at((segment * layout.segment_length) + start +
                                    std::min(byte, row.byte_count - 1));
      }
      visit(row, number++);
    }
  }
}

/// What turns a word of a tensor's bytes into signed ones, and back.
uint32_t sign_flip(const TensorView& tensor) {
  return tensor.dtype() == DType::uint8 ? 0x80808080U : 0;
}

void gather_words(WordRow row, uint32_t flip, uint32_t* words) {
  const uint32_t kept = ~0U >> (CHAR_BIT * (kWordBytes - row.byte_count));
  const auto gather = [&](auto stride) {
    for (int64_t column = 0; column < row.columns; ++column) {
      uint32_t word = 0;
#pragma GCC unroll 4
      for (int byte = 0; byte < kWordBytes; ++byte) {
        word |= uint32_t{row.bytes[byte][column * stride]} << (CHAR_BIT * byte);
      }
      words[column] = (word ^ flip) & kept;
    }
  };

  // With a constant stride, the loop takes vectors.
  if (row.stride == 1) {
    gather(std::integral_constant<int64_t, 1>());
  } else {
    gather(row.stride);
  }
}

void scatter_words(WordRow row, uint32_t flip, const uint32_t* words) {
  for (int64_t byte = 0; byte < row.byte_count; ++byte) {
    for (int64_t column = 0; column < row.columns; ++column) {
      row.bytes[byte][column * row.stride] = (words[column] ^ flip) >> (CHAR_BIT * byte);
    }
  }
}

void add_words(const uint32_t* words, int64_t count, uint32_t* sums) {
  for (int64_t column = 0; column < count; ++column) {
    uint32_t sum = 0;
#pragma GCC unroll 4
    for (int byte = 0; byte < kWordBytes; ++byte) {
      sum += static_cast<int32_t>(words[column] << (CHAR_BIT * byte)) >> (3 * CHAR_BIT);
    }
    sums[column] += sum;
  }
}

bool are_narrow(std::span<const int8_t> weights) {
  uint8_t largest = 0;
  for (const int8_t weight : weights) {
    largest = std::max(largest, static_cast<uint8_t>(weight + kNarrowWeight));
  }
  return largest <= 2 * kNarrowWeight;
}

void pack_weights(const WeightLayout& layout, const TensorView& tensor, void* form,
                  Threads threads) {
  auto* header = new (form) WeightHeader{.layout = layout, .is_narrow = false};
  std::atomic<bool> is_narrow = true;

  const auto pack_panels = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      uint32_t* sums = reinterpret_cast<uint32_t*>(header + 1) + (index * layout.panel_width);
      const std::span panel(
          static_cast<int8_t*>(form) + panels_start(layout) + (index * layout.panel_bytes()),
          layout.panel_bytes());
      std::fill_n(sums, layout.panel_width, 0);
      std::ranges::fill(panel, 0);

      for_each_row(layout, tensor, index, [&](const WordRow& row, int64_t number) {
        uint32_t* words = reinterpret_cast<uint32_t*>(panel.data()) + (number * layout.panel_width);
        gather_words(row, sign_flip(tensor), words);
        add_words(words, row.columns, sums);
      });
      if (!are_narrow(panel)) {
        is_narrow = false;
      }
    }
  };
  threads.parallel_for(layout.panel_count(), grain_for(layout.panel_bytes()), pack_panels);
  header->is_narrow = is_narrow;
}

void unpack_weights(const void* form, const TensorView& tensor, Threads threads) {
  const WeightLayout& layout = static_cast<const WeightHeader*>(form)->layout;
  const auto unpack_panels = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const auto* panel =
          reinterpret_cast<const uint32_t*>(parts_of(form).panels + (index * layout.panel_bytes()));
      for_each_row(layout, tensor, index, [&](const WordRow& row, int64_t number) {
        scatter_words(row, sign_flip(tensor), panel + (number * layout.panel_width));
      });
    }
  };
  threads.parallel_for(layout.panel_count(), grain_for(layout.panel_bytes()), unpack_panels);
}

}  // namespace

IntegerWeights::IntegerWeights(PrepareContext& ctx, int input, const WeightLayout& layout)
    : input_(input), layout_(layout) {
  const Dim bytes = (Dim(layout.panel_count()) * layout.panel_bytes()) + panels_start(layout);
  if (!ctx.is_constant(input)) {
    scratch_ = WorkspaceBuffer<>(ctx, bytes);
    return;
  }

  const std::string key =
      to_text(layout.has_filters ? "filter" : "matrix", " byte panels of ", layout.panel_width,
              " in ", layout.groups, " groups, segments of ", layout.segment_length);
  constant_ = ctx.pack_reversibly<unpack_weights>(
      input, key, bytes.value(), [&](const TensorView& tensor, void* form) {
        pack_weights(layout, tensor, form, ctx.threads());
      });
}

PackedWeights IntegerWeights::data(const KernelContext& ctx) const {
  if (constant_ != nullptr) {
    return parts_of(constant_);
  }
  pack_weights(layout_, ctx.input(input_), scratch_.data(ctx), ctx.threads());
  return parts_of(scratch_.data(ctx));
}

}  // namespace tenon::quant
