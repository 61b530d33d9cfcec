#include "roi_bins.hpp"

#include <algorithm>
#include <cmath>

namespace tenon::nn {
namespace {

using namespace sdk;

/// The most samples that a call may ask for along one axis of a bin.
constexpr int64_t kMostBinSamples = 32;

/// One axis of a box, in pixels.
struct RoiAxis {
  double start;
  double bin_width;
  int64_t bin_count;
  int64_t asked_samples;
  int64_t image_size;
  double scale;

  /// Whether its extent was raised to one pixel, and so does not follow its far end.
  bool is_widened;
};

/// `along` runs from 0 at the box's near end to 1 at its far end.
RoiSample roi_sample(const RoiAxis& axis, double position, double along) {
  const double inside = std::clamp(position, 0.0, static_cast<double>(axis.image_size - 1));
  const auto low = static_cast<int64_t>(inside);
  const double share = inside - static_cast<double>(low);
  const double speed = inside == position ? axis.scale : 0;
  const double far_part = axis.is_widened ? 0 : along;
  return {.pixels = {low, std::min(low + 1, axis.image_size - 1)},
          .weights = {1 - share, share},
          .slopes = {speed * (1 - far_part), speed * far_part}};
}

RoiSpan roi_span(const RoiAxis& axis, double bin) {
  const int64_t asked = axis.asked_samples;
  const double start = axis.start + (bin * axis.bin_width);
  RoiSpan span{.count = asked > 0 ? static_cast<double>(asked) : std::ceil(axis.bin_width)};
  const double step = axis.bin_width / span.count;

  // Samples that go by the pixel are over half a pixel apart, so few of a huge box can be inside.
  const double skipped = asked > 0 ? 0 : std::max(0.0, std::floor((-1 - start) / step) - 1);
  const int64_t most = asked > 0 ? asked : 2 * (axis.image_size + 4);
  for (int64_t index = 0; index < most && axis.image_size > 0; ++index) {
    const double sample = skipped + static_cast<double>(index);
    if (!(sample < span.count)) {
      break;
    }
    const double position = start + ((sample + 0.5) * step);
    if (position >= -1 && position <= static_cast<double>(axis.image_size)) {
      const double bins_before = bin + ((sample + 0.5) / span.count);
      span.samples.push_back(
          roi_sample(axis, position, bins_before / static_cast<double>(axis.bin_count)));
    }
  }
  return span;
}

}  // namespace

OperatorBuilder& add_roi_operands(OperatorBuilder& op) {
  return op.input("x", kFloats)
      .input("boxes", kFloats)
      .input("images", DType::int32 | DType::int64)
      .attr("height", 1)
      .range(1)
      .attr("width", 1)
      .range(1)
      .attr("scale", 1.0)
      .attr("samples", 0)
      .range(0, kMostBinSamples)
      .attr("aligned", true)
      .attr("mode", "mean")
      .choices("mean|max");
}

Shape roi_pooled_shape(ShapeContext& ctx) {
  const Dim any = Dim::unknown();
  const Shape x = ctx.unify_input(0, Shape::filled(4, any),
                                  "'x' must have the axes (batch, channels, height, width)");
  const Shape boxes = ctx.unify_input(1, {any, 4}, "'boxes' must have the axes (boxes, 4)");
  const Shape images = ctx.unify_input(2, {boxes[0]}, "'images' must have one index for each box");
  return {images[0], x[1], ctx.attr<int64_t>("height"), ctx.attr<int64_t>("width")};
}

void require_roi_images(const KernelContext& ctx) {
  const int64_t count = ctx.input(0).size(0);
  for (int64_t box = 0; box < ctx.input(2).count(); ++box) {
    const auto image = ctx.input(2).item<int64_t>(box);
    require(image >= 0 && image < count, "index ", image, " is out of range for size ", count);
  }
}

std::vector<RoiSpan> roi_bins(const KernelContext& ctx, int64_t box, int64_t axis) {
  const auto is_aligned = ctx.attr<bool>("aligned");
  const auto scale = ctx.attr<double>("scale");
  const auto end_at = [&](int64_t column) {
    return (ctx.input(1).item<double>((4 * box) + column) * scale) - (is_aligned ? 0.5 : 0);
  };

  // A box is (left, top, right, bottom).
  const double start = end_at(3 - axis);
  const double extent = end_at(5 - axis) - start;
  const bool is_widened = !is_aligned && extent < 1;
  const auto count = ctx.attr<int64_t>(axis == 2 ? "height" : "width");
  const RoiAxis along{.start = start,
                      .bin_width = (is_widened ? 1 : extent) / static_cast<double>(count),
                      .bin_count = count,
                      .asked_samples = ctx.attr<int64_t>("samples"),
                      .image_size = ctx.input(0).size(axis),
                      .scale = scale,
                      .is_widened = is_widened};

  std::vector<RoiSpan> bins(count);
  for (int64_t bin = 0; bin < count; ++bin) {
    bins[bin] = roi_span(along, static_cast<double>(bin));
  }
  return bins;
}

}  // namespace tenon::nn
