#include "filter_panels.hpp"

#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <new>
#include <span>
#include <vector>

#include "conv_padding.hpp"
#include "transpose_simd.hpp"
#include "widen_simd.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

/// It comes first, as unpacking gets nothing else. The panels follow, and then the survey.
struct alignas(TENON_ALIGNMENT) PanelHeader {
  PanelLayout layout;
  bool are_finite;
};

/// Where the survey starts, in bytes from the header.
int64_t survey_offset(const PanelLayout& layout) {
  const Dim bytes = Dim(layout.panel_count()) * layout.panel_length() * element_bytes(layout.dtype);
  return ((ceil_divide(bytes, sizeof(float)) * sizeof(float)) + sizeof(PanelHeader)).value();
}

/// The elements of a weight in the order of its shape. Those of 16 bits lie in the low bits of
/// floats, in which packing moves them and changes none.
std::vector<float> dense_words(const TensorView& weight, Threads threads) {
  std::vector<float> words(weight.count());
  std::vector<uint16_t> halves(weight.dtype() == DType::float32 ? 0 : weight.count());
  const Extents strides = dense_strides(weight.shape());
  void* dense = halves.empty() ? static_cast<void*>(words.data()) : halves.data();
  copy_tensor(weight, {weight.dtype(), weight.shape(), strides, dense}, threads);
  std::ranges::transform(halves, words.begin(),
                         [](uint32_t bits) { return std::bit_cast<float>(bits); });
  return words;
}

bool are_all_finite(std::span<const float> weights) {
  int others = 0;
  for (const float weight : weights) {
    others |= int{!(std::abs(weight) <= std::numeric_limits<float>::max())};
  }
  return others == 0;
}

/// Packs some filters that each lie in one piece. A band of channels is transposed as it lies in
/// memory, and its rows then go to their taps.
void pack_filters(const PanelLayout& layout, const float* weight, int64_t filters, float* panel) {
  constexpr int64_t kBandChannels = 16;
  const int64_t width = layout.width;
  if (layout.taps == 1 || layout.channels == 1) {
    transpose_matrix({weight, layout.depth(), panel, width, filters, layout.depth()});
    return;
  }

  std::vector<float> band(std::min(kBandChannels, layout.channels) * layout.taps * width);
  for (int64_t first = 0; first < layout.channels; first += kBandChannels) {
    const int64_t channels = std::min(kBandChannels, layout.channels - first);
    transpose_matrix({weight + (first * layout.taps), layout.depth(), band.data(), width, filters,
                      channels * layout.taps});
    for (int64_t tap = 0; tap < layout.taps; ++tap) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        std::copy_n(&band[((channel * layout.taps) + tap) * width], width,
                    panel + layout.place(0, 0, first + channel, tap));
      }
    }
  }
}

/// Packs some filters of a transposed convolution, whose taps lie side by side for each channel.
void pack_transposed_filters(const PanelLayout& layout, const float* weight, int64_t filters,
                             float* panel) {
  for (int64_t channel = 0; channel < layout.channels; ++channel) {
    const float* from = weight + (channel * layout.filters * layout.taps);
    float* to = panel + (channel * layout.width);
    if (layout.taps == 1) {
      std::copy_n(from, filters, to);
    } else {
      transpose_matrix(
          {from, layout.taps, to, layout.channels * layout.width, filters, layout.taps});
    }
  }
}

/// Packs one panel of a dense weight.
void pack_panel(const PanelLayout& layout, const float* weight, int64_t index, float* panel) {
  const int64_t in_group = index % layout.group_panels();
  const int64_t first = in_group * layout.width;
  const int64_t filters = layout.filters_in(in_group);
  const float* group = weight + (index / layout.group_panels() * layout.filters * layout.depth());

  if (filters < layout.width) {
    std::fill_n(panel, layout.panel_length(), 0.0F);
  }
  if (layout.direction == Direction::forward) {
    pack_filters(layout, group + (first * layout.depth()), filters, panel);
  } else {
    pack_transposed_filters(layout, group + (first * layout.taps), filters, panel);
  }
}

template <typename T>
void unpack_elements(const PanelLayout& layout, const T* panels, const TensorView& weight) {
  const bool is_forward = layout.direction == Direction::forward;
  const int64_t group_stride = weight.size(0) / layout.groups * weight.stride(0);
  const int64_t filter_stride = weight.stride(is_forward ? 0 : 1);
  const int64_t channel_stride = weight.stride(is_forward ? 1 : 0);

  for (int64_t tap = 0; tap < layout.taps; ++tap) {
    T* first = weight.data<T>();
    for (int64_t axis = weight.rank() - 1, rest = tap; axis > 1; rest /= weight.size(axis--)) {
      first += rest % weight.size(axis) * weight.stride(axis);
    }

    for (int64_t group = 0; group < layout.groups; ++group) {
      for (int64_t filter = 0; filter < layout.filters; ++filter) {
        const T* from = panels + layout.place(group, filter, 0, tap);
        T* to = first + (group * group_stride) + (filter * filter_stride);
        for (int64_t channel = 0; channel < layout.channels; ++channel) {
          to[channel * channel_stride] = from[channel * layout.width];
        }
      }
    }
  }
}

void unpack_panels(const void* packed, const TensorView& weight, Threads /*threads*/) {
  const auto* header = static_cast<const PanelHeader*>(packed);
  if (header->layout.is_narrow()) {
    unpack_elements(header->layout, reinterpret_cast<const uint16_t*>(header + 1), weight);
  } else {
    unpack_elements(header->layout, reinterpret_cast<const float*>(header + 1), weight);
  }
}

}  // namespace

PanelLayout::PanelLayout(const TensorView& weight, int64_t group_count, Direction way)
    : groups(group_count),
      filters(way == Direction::forward ? weight.size(0) / groups : weight.size(1)),
      channels(way == Direction::forward ? weight.size(1) : weight.size(0) / groups),
      taps(weight.count(2, weight.rank())),
      width(filters),
      direction(way),
      dtype(weight.dtype()) {}

const float* Panels::panel(int64_t index, float* room) const {
  if (!layout.is_narrow()) {
    return reinterpret_cast<const float*>(stored(index));
  }
  widen_weights(layout.dtype, stored(index), layout.panel_length(), room);
  return room;
}

FilterPanels::FilterPanels(PrepareContext& ctx, int input, const PanelLayout& layout,
                           Surveyor surveyor)
    : input_(input), layout_(layout), surveyor_(surveyor) {
  if (layout.is_narrow()) {
    rooms_ = WorkspaceBuffer<float>(ctx, Dim(layout.panel_length()) * ctx.threads().count());
  }

  const Dim bytes =
      survey_offset(layout) + (Dim(surveyor ? 2 * layout.channels : 0) * sizeof(float));
  if (!ctx.is_constant(input)) {
    fresh_ = WorkspaceBuffer<>(ctx, bytes);
    return;
  }

  const std::string key =
      to_text(layout.direction == Direction::forward ? "conv " : "transposed conv ", layout.groups,
              " groups in panels of ", layout.width, surveyor ? ", surveyed" : "");
  constant_ = ctx.pack_reversibly<unpack_panels>(
      input, key, bytes.value(),
      [&](const TensorView& weight, void* packed) { pack(weight, packed, ctx.threads()); });
}

Panels FilterPanels::get(const KernelContext& ctx) const {
  if (fresh_) {
    pack(ctx.input(input_), fresh_.data(ctx), ctx.threads());
  }

  const auto* packed = static_cast<const std::byte*>(fresh_ ? fresh_.data(ctx) : constant_);
  return {.layout = layout_,
          .weights = packed + sizeof(PanelHeader),
          .survey = reinterpret_cast<const float*>(packed + survey_offset(layout_)),
          .are_finite = reinterpret_cast<const PanelHeader*>(packed)->are_finite,
          .rooms = rooms_.data(ctx)};
}

void FilterPanels::pack(const TensorView& weight, void* packed, Threads threads) const {
  const bool is_ready = weight.is_dense() && !layout_.is_narrow();
  const std::vector<float> words = is_ready ? std::vector<float>() : dense_words(weight, threads);
  const float* elements = is_ready ? weight.data<float>() : words.data();

  auto* header = new (packed) PanelHeader{.layout = layout_, .are_finite = true};
  auto* weights = reinterpret_cast<std::byte*>(header + 1);
  const Panels panels{.layout = layout_, .weights = weights};
  const int64_t length = layout_.panel_length();
  threads.parallel_for(layout_.panel_count(), grain_for(length), [&](int64_t begin, int64_t end) {
    std::vector<float> room(layout_.is_narrow() ? length : 0);
    for (int64_t index = begin; index < end; ++index) {
      if (layout_.is_narrow()) {
        pack_panel(layout_, elements, index, room.data());
        std::ranges::transform(room, reinterpret_cast<uint16_t*>(weights) + (index * length),
                               [](float word) { return std::bit_cast<uint32_t>(word); });
      } else {
        pack_panel(layout_, elements, index, reinterpret_cast<float*>(weights) + (index * length));
      }

      if (!are_all_finite(std::span(panels.panel(index, room.data()), length))) {
        std::atomic_ref(header->are_finite).store(false, std::memory_order_relaxed);
      }
    }
  });

  if (surveyor_ != nullptr) {
    std::byte* survey = static_cast<std::byte*>(packed) + survey_offset(layout_);
    surveyor_(panels, reinterpret_cast<float*>(survey), threads);
  }
}

void spoil_padded_sums(const Window& window, const Panels& panels, PixelRun pixels, float* output) {
  const PanelLayout& layout = panels.layout;
  const int64_t filters = layout.groups * layout.filters;
  if (panels.are_finite || layout.direction == Direction::transposed) {
    return;
  }

  const TensorView weights(layout.dtype, {}, {}, const_cast<std::byte*>(panels.weights));
  for (int64_t filter = 0; filter < filters; ++filter) {
    for (int64_t tap = 0; tap < layout.taps; ++tap) {
      const int64_t first = layout.place(filter / layout.filters, filter % layout.filters, 0, tap);
      float term = 0;
      for (int64_t channel = 0; channel < layout.channels; ++channel) {
        term += 0 * weights.item<float>(first + (channel * layout.width));
      }

      for (int64_t index = 0; term != 0 && index < pixels.count(); ++index) {
        if (is_padding(window, pixels.begin + index, tap)) {
          output[(index * filters) + filter] = term;
        }
      }
    }
  }
}

}  // namespace tenon::nn
