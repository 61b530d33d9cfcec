#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <tenon/plugin.hpp>

#include "../window/window.hpp"

namespace tenon::nn {

static_assert(sizeof(WindowAxis) == 7 * sizeof(int64_t), "windows.cuh mirrors it");

/// The host's side of Windows in windows.cuh. As a template argument it names that type, and as a
/// kernel's argument it starts with a value of it.
struct Windows {
  /// `x` and `y` are shapes in the call's layout, and `sizes` has one entry per spatial axis.
  Windows(const sdk::Attributes& call, sdk::Ints x, sdk::Ints y, sdk::Ints sizes,
          int64_t group_count = 1);

  [[nodiscard]] std::span<const WindowAxis> axes() const { return std::span(slides).first(rank); }

  /// The shapes of the tensors, as if their channels came first.
  [[nodiscard]] sdk::Extents input_shape() const;
  [[nodiscard]] sdk::Extents output_shape() const;
  [[nodiscard]] sdk::Extents weight_shape() const;

  /// The strides of one of those in the call's layout.
  [[nodiscard]] sdk::Extents strides_of(const sdk::Extents& shape) const;

  int64_t batch;
  int64_t channels;
  int64_t filters;
  int64_t groups;
  std::array<WindowAxis, sdk::kMaxRank> slides{};

  int64_t rank;
  bool channels_last;

  /// Whether offsets or positions need 64 bits.
  bool is_wide = false;
};

void append_text(std::string& text, const Windows& windows);

}  // namespace tenon::nn
