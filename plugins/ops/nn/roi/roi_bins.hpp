/// What `roi_align` and its gradient share: their operands, and where a bin samples its image.
#pragma once

#include <array>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::nn {

inline constexpr sdk::DTypeSet kRoiDTypes = sdk::DType::float32 | sdk::DType::float64;

/// The work of one bin of one channel, roughly.
inline constexpr int64_t kWorkPerRoiBin = 32;

/// Adds the inputs `x`, `boxes` and `images`, and the attributes.
sdk::OperatorBuilder& add_roi_operands(sdk::OperatorBuilder& op);

/// Checks those three inputs, and gives the shape that they are pooled to.
sdk::Shape roi_pooled_shape(sdk::ShapeContext& ctx);

/// Rejects an index in `images` that `x` has no image for.
void require_roi_images(const sdk::KernelContext& ctx);

/// A point on one axis, between two pixels.
struct RoiSample {
  std::array<int64_t, 2> pixels;
  std::array<double, 2> weights;

  /// How fast the second weight grows with each end of the box. The first shrinks as fast.
  std::array<double, 2> slopes;
};

/// One axis of a bin. Of its `count` samples only those in the image are listed: the others are 0.
struct RoiSpan {
  double count = 0;
  std::vector<RoiSample> samples = {};
};

/// The bins of a box along axis 2 or 3 of `x`.
std::vector<RoiSpan> roi_bins(const sdk::KernelContext& ctx, int64_t box, int64_t axis);

/// One of the four pixels around a sample.
struct RoiTerm {
  const RoiSample* row;
  const RoiSample* column;
  size_t row_side;
  size_t column_side;

  [[nodiscard]] double row_weight() const { return row->weights[row_side]; }
  [[nodiscard]] double column_weight() const { return column->weights[column_side]; }
  [[nodiscard]] double weight() const { return row_weight() * column_weight(); }

  /// Its place in a plane of this width.
  [[nodiscard]] int64_t pixel(int64_t width) const {
    return (row->pixels[row_side] * width) + column->pixels[column_side];
  }
};

template <typename Visit>
void for_each_roi_term(const RoiSpan& rows, const RoiSpan& columns, const Visit& visit) {
  for (const RoiSample& row : rows.samples) {
    for (const RoiSample& column : columns.samples) {
      for (size_t corner = 0; corner < 4; ++corner) {
        visit(RoiTerm{&row, &column, corner / 2, corner % 2});
      }
    }
  }
}

/// Whether some of a bin's samples lie outside the image.
inline bool leaves_image(const RoiSpan& rows, const RoiSpan& columns) {
  return static_cast<double>(rows.samples.size() * columns.samples.size()) <
         rows.count * columns.count;
}

}  // namespace tenon::nn
