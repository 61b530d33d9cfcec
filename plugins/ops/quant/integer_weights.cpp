#include "integer_weights.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <string>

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

/// Calls `visit(weight, column in the panel, place in the panel)` for each weight of one panel.
template <typename Visit>
void for_each_weight(const WeightLayout& layout, const TensorView& tensor, int64_t panel,
                     const Visit& visit) {
  const int64_t rank = tensor.rank();
  const int64_t group = panel / layout.group_panels();
  const int64_t first = panel % layout.group_panels() * layout.panel_width;
  const int64_t columns = std::min(layout.panel_width, layout.columns - first);
  const int64_t stride = layout.has_filters ? tensor.strides().front() : tensor.strides().back();
  const int64_t group_start =
      layout.has_filters ? group * layout.columns * stride : place_of(tensor, 0, rank - 2, group);
  const int64_t channels = layout.has_filters ? tensor.shape()[1] : 1;

  for (int64_t level = 0; level < layout.depth(); ++level) {
    const int64_t level_start = layout.has_filters ? (level % channels * tensor.strides()[1]) +
                                                         place_of(tensor, 2, rank, level / channels)
                                                   : level * tensor.strides()[rank - 2];
    uint8_t* weights = tensor.data<uint8_t>() + group_start + level_start + (first * stride);

    const int64_t byte = level % layout.segment_length;
    const int64_t step =
        (level / layout.segment_length * layout.segment_words()) + (byte / kWordBytes);
    const int64_t place = (step * layout.panel_width * kWordBytes) + (byte % kWordBytes);
    for (int64_t column = 0; column < columns; ++column) {
      visit(weights[column * stride], column, place + (column * kWordBytes));
    }
  }
}

/// What turns a tensor's byte into a signed one, and back.
uint8_t sign_flip(const TensorView& tensor) { return tensor.dtype() == DType::uint8 ? 0x80 : 0; }

void pack_weights(const WeightLayout& layout, const TensorView& tensor, void* form,
                  Threads threads) {
  auto* header = new (form) WeightHeader{.layout = layout, .is_narrow = false};
  const uint8_t flip = sign_flip(tensor);
  std::atomic<bool> is_narrow = true;

  const auto pack_panels = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      uint32_t* sums = reinterpret_cast<uint32_t*>(header + 1) + (index * layout.panel_width);
      int8_t* panel =
          static_cast<int8_t*>(form) + panels_start(layout) + (index * layout.panel_bytes());
      std::fill_n(sums, layout.panel_width, 0);
      std::fill_n(panel, layout.panel_bytes(), 0);

      int largest = 0;
      for_each_weight(layout, tensor, index, [&](uint8_t byte, int64_t column, int64_t place) {
        const auto weight = static_cast<int8_t>(byte ^ flip);
        panel[place] = weight;
        sums[column] += weight;
        largest = std::max(largest, std::abs(weight));
      });
      if (largest > kNarrowWeight) {
        is_narrow = false;
      }
    }
  };
  threads.parallel_for(layout.panel_count(), grain_for(layout.panel_bytes()), pack_panels);
  header->is_narrow = is_narrow;
}

void unpack_weights(const void* form, const TensorView& tensor, Threads threads) {
  const WeightLayout& layout = static_cast<const WeightHeader*>(form)->layout;
  const uint8_t flip = sign_flip(tensor);
  const auto unpack_panels = [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int8_t* panel = parts_of(form).panels + (index * layout.panel_bytes());
      for_each_weight(layout, tensor, index, [&](uint8_t& byte, int64_t /*column*/, int64_t place) {
        byte = panel[place] ^ flip;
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
