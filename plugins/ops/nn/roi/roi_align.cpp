#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>

#include "roi_bins.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

void roi_align_shape(ShapeContext& ctx) { ctx.set_output(0, roi_pooled_shape(ctx)); }

void roi_align_dtype(DTypeContext& ctx) { ctx.set_output(0, ctx.promote(0, 2)); }

void differentiate_roi_align(GradientContext& ctx) {
  const Values gradients =
      ctx.add({.op = "roi_align_gradient",
               .inputs = {ctx.input(0), ctx.input(1), ctx.input(2), ctx.upstream()},
               .arguments = ctx.arguments(),
               .output_count = ctx.wants(1) ? 2 : 1});
  ctx.set_gradient(0, gradients.front());
  ctx.set_gradient(1, gradients.back());
}

/// The mean of a bin's samples. Its maximum is, as ONNX defines it, that of the weighted pixels.
template <typename T>
double pool_roi_bin(const T* plane, int64_t width, const RoiSpan& rows, const RoiSpan& columns,
                    bool takes_maximum) {
  if (rows.samples.empty() || columns.samples.empty()) {
    return 0;
  }

  double total = 0;
  double maximum = leaves_image(rows, columns) ? 0 : -INFINITY;
  for_each_roi_term(rows, columns, [&](const RoiTerm& term) {
    const double value = term.weight() * plane[term.pixel(width)];
    total += value;
    maximum = std::isnan(value) ? value : std::max(maximum, value);
  });
  return takes_maximum ? maximum : total / (rows.count * columns.count);
}

void roi_align_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView y = ctx.output(0);
  const bool takes_maximum = ctx.attr<std::string_view>("mode") == "max";
  require_roi_images(ctx);

  ctx.threads().parallel_for(
      y.size(0), grain_for(kWorkPerRoiBin * y.count(1, 4)), [&](int64_t begin, int64_t end) {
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
  add_roi_operands(plugin.op("roi_align", roi_align_shape, roi_align_dtype))
      .doc(
          "Pools each box (left, top, right, bottom) of an image into a grid of bins, from "
          "bilinear "
          "samples: `samples` along each axis of a bin, or if that is 0 one for each pixel.")
      .example("[[[[1., 2.], [3., 4.]]]], [[0., 0., 2., 2.]], [0], width=2", "[[[[2., 3.]]]]")
      .output("pooled")
      .gradient(differentiate_roi_align, {"x", "boxes", "images"})
      .decompose(compute_in_float32)
      .kernel("cpu", roi_align_cpu, {.dtypes = kRoiDTypes});
}

}  // namespace tenon::nn
