#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tenon/plugin.hpp>

#include "conv_operands.hpp"
#include "window/sweep.hpp"

/// The one packed form of a convolution's weight.
namespace tenon::nn {

/// The filters of each group are cut into panels of one width, and the last is filled up with
/// zeros. A panel has a row for each channel of each tap, with a weight for each of its filters.
struct PanelLayout {
  /// The sizes of a weight of `conv`, in one panel for each group. Transposed, its filters are the
  /// channels.
  PanelLayout(const sdk::TensorView& weight, int64_t group_count, Direction way);

  [[nodiscard]] int64_t depth() const { return taps * channels; }
  [[nodiscard]] int64_t panel_length() const { return depth() * width; }
  [[nodiscard]] int64_t group_panels() const { return (filters + width - 1) / width; }
  [[nodiscard]] int64_t panel_count() const { return groups * group_panels(); }

  [[nodiscard]] bool is_narrow() const { return dtype != sdk::DType::float32; }

  /// How many filters a panel of a group holds.
  [[nodiscard]] int64_t filters_in(int64_t panel) const {
    return std::min(width, filters - (panel * width));
  }

  /// Where a group's filter has its weight for a channel and a tap.
  [[nodiscard]] int64_t place(int64_t group, int64_t filter, int64_t channel, int64_t tap) const {
    const int64_t panel = (group * group_panels()) + (filter / width);
    return (panel * panel_length()) + (((tap * channels) + channel) * width) + (filter % width);
  }

  int64_t groups;
  int64_t filters;   ///< Of one group.
  int64_t channels;  ///< Of one group.
  int64_t taps;
  int64_t width;
  Direction direction;
  sdk::DType dtype;  ///< Float32, or a 16-bit float that stays so.
};

/// A packed weight.
struct Panels {
  /// Where a panel starts, as it is kept.
  [[nodiscard]] const std::byte* stored(int64_t index) const {
    return weights + (index * layout.panel_length() * sdk::element_bytes(layout.dtype));
  }

  /// A panel in float32. One of 16 bits is widened into `room`.
  [[nodiscard]] const float* panel(int64_t index, float* room) const;

  /// The same, into the room that the kernel has for a worker.
  [[nodiscard]] const float* panel_for(int worker, int64_t index) const {
    return panel(index, rooms + (layout.is_narrow() ? worker * layout.panel_length() : 0));
  }

  const PanelLayout& layout;
  const std::byte* weights;
  const float* survey = nullptr;
  bool are_finite = true;
  float* rooms = nullptr;
};

/// An input in panels: packed once if it is constant, and else in each run. The host need not keep
/// a constant beside them.
class FilterPanels {
 public:
  /// Works out two numbers for each channel, which are kept with the panels.
  using Surveyor = void (*)(const Panels&, float* survey, sdk::Threads);

  FilterPanels(sdk::PrepareContext& ctx, int input, const PanelLayout& layout,
               Surveyor surveyor = nullptr);

  [[nodiscard]] const PanelLayout& layout() const { return layout_; }
  [[nodiscard]] Panels get(const sdk::KernelContext& ctx) const;

 private:
  void pack(const sdk::TensorView& weight, void* packed, sdk::Threads threads) const;

  int input_;
  PanelLayout layout_;
  Surveyor surveyor_;
  const void* constant_ = nullptr;
  sdk::WorkspaceBuffer<> fresh_;
  sdk::WorkspaceBuffer<float> rooms_;
};

/// Kernels skip the padding, but zero times an infinity or NaN is NaN. This writes those NaNs to
/// some output pixels, of which the first is at `output`. As a rule there are none.
void spoil_padded_sums(const Window& window, const Panels& panels, PixelRun pixels, float* output);

}  // namespace tenon::nn
