#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::nn {
namespace {

using namespace sdk;

constexpr DTypeSet kRoiDTypes = DType::float32 | DType::float64;

/// The most samples that a call may ask for along one axis of a bin.
constexpr int64_t kMostBinSamples = 32;

void roi_align_shape(ShapeContext& ctx) {
  const Dim any = Dim::unknown();
  const Shape x = ctx.unify_input(0, Shape::filled(4, any),
                                  "'x' must have the axes (batch, channels, height, width)");
  const Shape boxes = ctx.unify_input(1, {any, 4}, "'boxes' must have the axes (boxes, 4)");
  const Shape images = ctx.unify_input(2, {boxes[0]}, "'images' must have one index for each box");
  ctx.set_output(0, {images[0], x[1], ctx.attr<int64_t>("height"), ctx.attr<int64_t>("width")});
}

void roi_align_dtype(DTypeContext& ctx) { ctx.set_output(0, ctx.promote(0, 2)); }

/// A point on one axis, between two pixels.
struct RoiSample {
  std::array<int64_t, 2> pixels;
  std::array<double, 2> weights;
};

/// One axis of a bin. Of its `count` samples only those in the image are listed: the others are 0.
struct RoiSpan {
  double count = 0;
  std::vector<RoiSample> samples = {};
};

RoiSpan roi_span(double start, double width, int64_t asked, int64_t size) {
  RoiSpan span{.count = asked > 0 ? static_cast<double>(asked) : std::ceil(width)};
  const double step = width / span.count;

  // Samples that go by the pixel are over half a pixel apart, so few of a huge box can be inside.
  const double skipped = asked > 0 ? 0 : std::max(0.0, std::floor((-1 - start) / step) - 1);
  const int64_t most = asked > 0 ? asked : 2 * (size + 4);
  for (int64_t index = 0; index < most && size > 0; ++index) {
    const double sample = skipped + static_cast<double>(index);
    if (!(sample < span.count)) {
      break;
    }
    const double position = start + ((sample + 0.5) * step);
    if (position >= -1 && position <= static_cast<double>(size)) {
      const double inside = std::clamp(position, 0.0, static_cast<double>(size - 1));
      const auto low = static_cast<int64_t>(inside);
      const double share = inside - static_cast<double>(low);
      span.samples.push_back({{low, std::min(low + 1, size - 1)}, {1 - share, share}});
    }
  }
  return span;
}

/// The bins along one axis of a box.
std::vector<RoiSpan> roi_bins(const KernelContext& ctx, int64_t box, int64_t axis) {
  const auto is_aligned = ctx.attr<bool>("aligned");
  const auto end_at = [&](int64_t column) {
    return (ctx.input(1).item<double>((4 * box) + column) * ctx.attr<double>("scale")) -
           (is_aligned ? 0.5 : 0);
  };

  // A box is (left, top, right, bottom).
  const double start = end_at(3 - axis);
  const double extent = end_at(5 - axis) - start;
  std::vector<RoiSpan> bins(ctx.output(0).size(axis));
  const double width =
      (is_aligned ? extent : std::max(extent, 1.0)) / static_cast<double>(bins.size());
  for (size_t bin = 0; bin < bins.size(); ++bin) {
    bins[bin] = roi_span(start + (static_cast<double>(bin) * width), width,
                         ctx.attr<int64_t>("samples"), ctx.input(0).size(axis));
  }
  return bins;
}

/// The mean of a bin's samples. Its maximum is, as ONNX defines it, that of the weighted pixels.
template <typename T>
double pool_roi_bin(const T* plane, int64_t width, const RoiSpan& rows, const RoiSpan& columns,
                    bool takes_maximum) {
  const auto listed = static_cast<double>(rows.samples.size() * columns.samples.size());
  const double count = rows.count * columns.count;
  double total = 0;
  double maximum = listed < count ? 0 : -INFINITY;
  for (const RoiSample& row : rows.samples) {
    for (const RoiSample& column : columns.samples) {
      for (size_t corner = 0; corner < 4; ++corner) {
        const double term = row.weights[corner / 2] * column.weights[corner % 2] *
                            plane[(row.pixels[corner / 2] * width) + column.pixels[corner % 2]];
        total += term;
        maximum = std::isnan(term) ? term : std::max(maximum, term);
      }
    }
  }
  return listed == 0 ? 0 : takes_maximum ? maximum : total / count;
}

void roi_align_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView y = ctx.output(0);
  const bool takes_maximum = ctx.attr<std::string_view>("mode") == "max";
  for (int64_t box = 0; box < y.size(0); ++box) {
    const auto image = ctx.input(2).item<int64_t>(box);
    require(image >= 0 && image < x.size(0), "index ", image, " is out of range for size ",
            x.size(0));
  }

  constexpr int64_t kWorkPerBin = 32;
  ctx.threads().parallel_for(
      y.size(0), grain_for(kWorkPerBin * y.count(1, 4)), [&](int64_t begin, int64_t end) {
        for (int64_t box = begin; box < end; ++box) {
          const auto row_bins = roi_bins(ctx, box, 2);
          const auto column_bins = roi_bins(ctx, box, 3);
          visit_dtype<kRoiDTypes>(x.dtype(), [&]<typename T>() {
            const T* plane = x.data<T>() + (ctx.input(2).item<int64_t>(box) * x.count(1, 4));
            T* result = y.data<T>() + (box * y.count(1, 4));
            for (int64_t channel = 0; channel < x.size(1); ++channel, plane += x.count(2, 4)) {
              for (const auto& rows : row_bins) {
                for (const auto& columns : column_bins) {
                  *result++ =
                      static_cast<T>(pool_roi_bin(plane, x.size(3), rows, columns, takes_maximum));
                }
              }
            }
          });
        }
      });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("roi_align", roi_align_shape, roi_align_dtype)
      .doc(
          "Pools each box (left, top, right, bottom) of an image into a grid of bins, from "
          "bilinear "
          "samples: `samples` along each axis of a bin, or if that is 0 one for each pixel.")
      .example("[[[[1., 2.], [3., 4.]]]], [[0., 0., 2., 2.]], [0], width=2", "[[[[2., 3.]]]]")
      .input("x", kFloats)
      .input("boxes", kFloats)
      .input("images", DType::int32 | DType::int64)
      .output("pooled")
      .attr("height", 1)
      .range(1)
      .attr("width", 1)
      .range(1)
      .attr("scale", 1.0)
      .attr("samples", 0)
      .range(0, kMostBinSamples)
      .attr("aligned", true)
      .attr("mode", "mean")
      .choices("mean|max")
      .decompose(compute_in_float32)
      .kernel("cpu", roi_align_cpu, {.dtypes = kRoiDTypes});
}

}  // namespace tenon::nn
