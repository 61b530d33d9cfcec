#pragma once

#include <cstddef>
#include <cstdint>
#include <tenon/plugin.hpp>

#include "operands.hpp"
#include "routines.hpp"

namespace tenon::quant {

/// How groups of matrices of bytes lie in panels. Their depth is cut into segments, each of which
/// is filled up to whole words.
struct WeightLayout {
  /// Whether the tensor is (groups * columns, channels, taps...), with the channels running fastest
  /// along the depth. Else it is (groups..., depth, columns).
  bool has_filters;

  int64_t groups;
  int64_t columns;
  int64_t segment_count;
  int64_t segment_length;
  int64_t panel_width;

  [[nodiscard]] int64_t depth() const { return segment_count * segment_length; }
  [[nodiscard]] int64_t segment_words() const { return pieces_of(segment_length, kWordBytes); }
  [[nodiscard]] int64_t group_panels() const { return pieces_of(columns, panel_width); }
  [[nodiscard]] int64_t panel_count() const { return groups * group_panels(); }

  [[nodiscard]] int64_t panel_bytes() const {
    return segment_count * segment_words() * kWordBytes * panel_width;
  }
};

/// Weights as signed bytes: unsigned ones have had 128 taken off.
struct PackedWeights {
  const int32_t* column_sums;  ///< For whole panels.
  const int8_t* panels;
  bool is_narrow;
};

/// A kernel's input of any strides in panels: packed once if it is a constant, and else in each
/// run.
class IntegerWeights {
 public:
  IntegerWeights(PrepareContext& ctx, int input, const WeightLayout& layout);

  [[nodiscard]] PackedWeights data(const KernelContext& ctx) const;

 private:
  int input_;
  WeightLayout layout_;
  const void* constant_ = nullptr;
  WorkspaceBuffer<> scratch_;
};

}  // namespace tenon::quant
