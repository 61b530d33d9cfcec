#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

#include "roi_bins.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

constexpr int kRoiUpstream = 3;

/// For a box's left, top, right and bottom.
using BoxGradient = std::array<double, 4>;

void roi_align_gradient_shape(ShapeContext& ctx) {
  ctx.unify_input(kRoiUpstream, roi_pooled_shape(ctx), "'upstream' must have the pooled shape");
  ctx.set_output(0, ctx.input(0));
  ctx.set_output(1, ctx.input(1));
}

void roi_align_gradient_dtype(DTypeContext& ctx) {
  const DType dtype = promote(promote(ctx.input(0), ctx.input(1)), ctx.input(kRoiUpstream));
  for (const int input : {0, 1, kRoiUpstream}) {
    ctx.convert_input(input, dtype);
  }
  ctx.set_outputs(dtype);
}

/// One channel of one image, and what one box passes back to it and to itself.
template <typename T>
struct RoiPlaneGradient {
  const T* plane;
  T* gradient;
  int64_t width;
  bool takes_maximum;
  BoxGradient box = {};

  void add_bin(const RoiSpan& rows, const RoiSpan& columns, double arriving) {
    if (!takes_maximum) {
      const double share = arriving / (rows.count * columns.count);
      for_each_roi_term(rows, columns, [&](const RoiTerm& term) { add_term(term, share); });
      return;
    }

    std::optional<RoiTerm> winner;
    double maximum = leaves_image(rows, columns) ? 0 : -INFINITY;
    for_each_roi_term(rows, columns, [&](const RoiTerm& term) {
      const double value = term.weight() * plane[term.pixel(width)];
      if (value > maximum || std::isnan(value)) {
        winner = term;
        maximum = value;
      }
    });
    if (winner) {
      add_term(*winner, arriving);
    }
  }

  void add_term(const RoiTerm& term, double arriving) {
    const int64_t pixel = term.pixel(width);
    gradient[pixel] += static_cast<T>(arriving * term.weight());

    const double pull = arriving * plane[pixel];
    const double across = (term.column_side == 0 ? -pull : pull) * term.row_weight();
    const double down = (term.row_side == 0 ? -pull : pull) * term.column_weight();
    for (size_t end = 0; end < 2; ++end) {
      box[2 * end] += across * term.column->slopes[end];
      box[(2 * end) + 1] += down * term.row->slopes[end];
    }
  }
};

/// Threads share out the channels and never the boxes, so each sum is made in one order.
template <typename T>
BoxGradient pass_box_back(const KernelContext& ctx, int64_t box) {
  const TensorView x = ctx.input(0);
  const TensorView upstream = ctx.input(kRoiUpstream);
  const auto row_bins = roi_bins(ctx, box, 2);
  const auto column_bins = roi_bins(ctx, box, 3);
  const bool takes_maximum = ctx.attr<std::string_view>("mode") == "max";
  const int64_t image = ctx.input(2).item<int64_t>(box) * x.count(1, 4);

  std::vector<BoxGradient> by_channel(x.size(1));
  const auto pass_channels = [&](int64_t begin, int64_t end) {
    for (int64_t channel = begin; channel < end; ++channel) {
      const int64_t offset = image + (channel * x.count(2, 4));
      RoiPlaneGradient<T> sums{x.data<T>() + offset, ctx.output(0).data<T>() + offset, x.size(3),
                               takes_maximum};
      const T* arriving =
          upstream.data<T>() + (((box * x.size(1)) + channel) * upstream.count(2, 4));
      for (const RoiSpan& rows : row_bins) {
        for (const RoiSpan& columns : column_bins) {
          sums.add_bin(rows, columns, *arriving++);
        }
      }
      by_channel[channel] = sums.box;
    }
  };
  ctx.threads().parallel_for(x.size(1), grain_for(kWorkPerRoiBin * upstream.count(2, 4)),
                             pass_channels);

  BoxGradient total = {};
  for (const BoxGradient& part : by_channel) {
    std::ranges::transform(total, part, total.begin(), std::plus());
  }
  return total;
}

void roi_align_gradient_cpu(KernelContext& ctx) {
  const bool has_bins = ctx.input(kRoiUpstream).count() > 0;
  if (has_bins) {
    require_roi_images(ctx);
  }

  visit_dtype<kRoiDTypes>(ctx.input(0).dtype(), [&]<typename T>() {
    std::ranges::fill(ctx.output(0).elements<T>(), T{0});
    for (int64_t box = 0; box < ctx.input(1).size(0); ++box) {
      const BoxGradient sums = has_bins ? pass_box_back<T>(ctx, box) : BoxGradient{};
      if (ctx.output_count() > 1) {
        std::ranges::transform(sums, ctx.output(1).data<T>() + (4 * box),
                               [](double sum) { return static_cast<T>(sum); });
      }
    }
  });
}

/// A mean is linear in the image, so its gradient for that is the pool's adjoint.
void differentiate_roi_align_gradient(GradientContext& ctx) {
  if (ctx.output_count() > 1 || ctx.attr<std::string_view>("mode") == "max") {
    unsupported("roi_align has a second gradient only in the mode 'mean', with constant boxes");
  }

  const Value boxes = ctx.input(1);
  const Value images = ctx.input(2);
  if (ctx.wants(1)) {
    ctx.set_gradient(1, ctx.add({.op = "roi_align_gradient",
                                 .inputs = {ctx.upstream(), boxes, images, ctx.input(kRoiUpstream)},
                                 .arguments = ctx.arguments(),
                                 .output_count = 2})[1]);
  }
  if (ctx.wants(kRoiUpstream)) {
    ctx.set_gradient(kRoiUpstream,
                     ctx.call("roi_align", {ctx.upstream(), boxes, images}, ctx.arguments()));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  add_roi_operands(
      plugin.op("roi_align_gradient", roi_align_gradient_shape, roi_align_gradient_dtype))
      .doc("Gives the gradients of `roi_align` for `x` and `boxes`, from that of its output.")
      .example("[[[[1., 2.], [3., 4.]]]], [[0.5, 0.5, 1.5, 1.5]], [0], [[[[8.]]]]",
               "[[[[2., 2.], [2., 2.]]]], [[4., 8., 4., 8.]]")
      .input("upstream", kFloats)
      .output("x_gradient")
      .output("boxes_gradient")
      .optional()
      .gradient(differentiate_roi_align_gradient, {"boxes", "images", "upstream"})
      .decompose(compute_in_float32)
      .kernel("cpu", roi_align_gradient_cpu, {.dtypes = kRoiDTypes});
}

}  // namespace tenon::nn
