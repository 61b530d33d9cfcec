// The CPU kernel of `separable_conv`. A thread walks down the images a band of rows at a time, so
// that the hidden layers stay in its own cache.
#include <algorithm>
#include <memory>
#include <optional>

#include "activation/activation.hpp"
#include "depthwise/conv_depthwise.hpp"
#include "direct/conv_direct.hpp"
#include "separable_conv.hpp"

namespace tenon::nn::separable {
namespace {

using namespace sdk;

/// About so many output pixels repay reading the weights once more.
constexpr int64_t kBandPixels = 96;

/// Wide images get a few rows too, for the depthwise filters' sake, while those fit so many floats.
constexpr int64_t kWideBandRows = 4;
constexpr int64_t kWideBandFloats = 48 * 1024;

/// With fewer rows each, threads would spend too much on expanding those that they both need.
constexpr int64_t kFewestRowsPerThread = 6;

Window admitted_window(const PrepareContext& ctx) {
  Window window(ctx, ctx.input(kX).shape(), ctx.output(0).shape(),
                ctx.input(kDepthwise).shape().subspan(2));
  if (!ctx.attr<bool>("channels_last") || ctx.input(kX).count() == 0 ||
      ctx.output(0).count() == 0 || !suits_depthwise(window)) {
    decline();
  }
  return window;
}

/// What one of the three convolutions does to its sums.
class StageEpilogue {
 public:
  StageEpilogue(const Attributes& call, const Stage& stage)
      : bias_(stage.bias),
        low_(call.attr<float>(stage.low)),
        high_(call.attr<float>(stage.high)),
        activation_(activation_of(call, stage.activation)) {}

  [[nodiscard]] ConvOperands between(const KernelContext& ctx, const float* x,
                                     float* output) const {
    return {.x = x,
            .bias = ctx.has_input(bias_) ? ctx.input(bias_).data<float>() : nullptr,
            .output = output,
            .low = low_,
            .high = high_,
            .activation = activation_};
  }

 private:
  Input bias_;
  float low_;
  float high_;
  Activation activation_;
};

/// One of the two 1x1 convolutions, for up to all pixels of an image.
struct PointwiseStage {
  PointwiseStage(PrepareContext& ctx, const Stage& stage, int64_t pixels)
      : panels(ctx, stage.weight,
               in_direct_panels({ctx.input(stage.weight), 1, Direction::forward})),
        products(ctx, Sweep::pointwise(pixels), panels.layout()),
        epilogue(ctx, stage) {}

  FilterPanels panels;
  DirectProducts products;
  StageEpilogue epilogue;
};

class BandKernel {
 public:
  explicit BandKernel(PrepareContext& ctx)
      : window_(admitted_window(ctx)),
        channels_(ctx.input(kX).size(3)),
        hidden_(ctx.input(kDepthwise).size(0)),
        filters_(ctx.input(kPointwise).size(0)),
        rows_(ctx.output(0).count(0, 2)),
        splits_rows_(rows_ >= kFewestRowsPerThread * ctx.threads().count()),
        walkers_(splits_rows_ ? ctx.threads().count() : 1),
        depthwise_(depthwise_panel(ctx, kDepthwise)),
        filter_products_(window_, Direction::forward, hidden_, depthwise_.layout()),
        filter_(ctx, kFilter),
        project_(ctx, kProject, window_.output_pixels) {
    const WindowAxis height = window_.axes[0];
    const WindowAxis width = window_.width();
    const int64_t fitting = std::min(kWideBandRows, kWideBandFloats / (width.input * hidden_));
    const int64_t wanted = splits_rows_
                               ? std::max(ceil_divide(kBandPixels, width.output).value(), fitting)
                               : height.output;
    band_rows_ = std::min({wanted, height.output, rows_ / walkers_});
    bands_ = WorkspaceBuffer<float>(ctx, Dim(band_rows_) * width.output * hidden_, walkers_);

    if (ctx.has_input(kExpansion)) {
      expand_.emplace(ctx, kExpand, window_.input_pixels);
      ring_rows_ = std::min(height.input, ((band_rows_ - 1) * height.stride) + height.span());
      rings_ = WorkspaceBuffer<float>(ctx, Dim(ring_rows_) * width.input * hidden_, walkers_);
    }

    progress_ = WorkspaceBuffer<Progress>(ctx, walkers_);
  }

  void run(KernelContext& ctx) const {
    const Job job{.ctx = ctx,
                  .expansion = expand_ ? std::optional(expand_->panels.get(ctx)) : std::nullopt,
                  .depthwise = depthwise_.get(ctx),
                  .pointwise = project_.panels.get(ctx),
                  .helpers = splits_rows_ ? Threads() : ctx.threads()};
    Progress* progress = progress_.data(ctx);
    std::uninitialized_value_construct_n(progress, walkers_);

    const Threads walkers = splits_rows_ ? ctx.threads() : Threads();
    walkers.parallel_for(rows_, band_rows_, [&](int64_t begin, int64_t end, int walker) {
      walk(job, begin, end, walker, progress[walker]);
    });
  }

 private:
  struct Job {
    KernelContext& ctx;
    std::optional<Panels> expansion;
    Panels depthwise;
    Panels pointwise;

    /// They share each band, if the rows are too few to be shared out.
    Threads helpers;
  };

  /// Where a thread stopped. If it goes on from there, its ring has rows that it needs again.
  struct Progress {
    int64_t output_row = 0;
    int64_t expanded_row = 0;
  };

  void walk(const Job& job, int64_t begin, int64_t end, int walker, Progress& progress) const {
    int64_t expanded_row = begin == progress.output_row ? progress.expanded_row : 0;

    for (int64_t row = begin; row < end;) {
      const int64_t image_end = ((row / window_.output_rows) + 1) * window_.output_rows;
      const int64_t left = std::min(end, image_end) - row;
      const int64_t stop = row + ceil_divide(left, ceil_divide(left, band_rows_)).value();
      if (job.expansion) {
        expanded_row = expand(job, row, stop, expanded_row, walker);
      }
      filter(job, row, stop, walker);
      project(job, row, stop, walker);
      row = stop;
    }
    progress = {.output_row = end, .expanded_row = expanded_row};
  }

  /// Expands the input rows from `next` on that some output rows need, and gives the one after.
  int64_t expand(const Job& job, int64_t begin, int64_t end, int64_t next, int walker) const {
    const WindowAxis height = window_.axes[0];
    const int64_t width = window_.width().input;
    const int64_t image_start = begin / height.output * height.input;
    const auto input_row = [&](int64_t output_row, int64_t distance) {
      const int64_t row = height.taps(output_row % height.output).origin + distance;
      return image_start + std::clamp<int64_t>(row, 0, height.input);
    };

    const int64_t last = input_row(end - 1, height.span());
    for (next = std::max(next, input_row(begin, 0)); next < last;) {
      const int64_t slot = next % ring_rows_;
      const int64_t count = std::min(last - next, ring_rows_ - slot);
      const ConvOperands operands = expand_->epilogue.between(
          job.ctx, job.ctx.input(kX).data<float>() + (next * width * channels_),
          rings_.data(job.ctx, walker) + (slot * width * hidden_));
      expand_->products.run({job.ctx, *job.expansion, operands, job.helpers, walker},
                            count * width);
      next += count;
    }
    return next;
  }

  void filter(const Job& job, int64_t begin, int64_t end, int walker) const {
    const float* x = job.expansion ? rings_.data(job.ctx, walker) : job.ctx.input(kX).data<float>();
    DepthwiseRows rows{.panel = job.depthwise,
                       .operands = filter_.between(job.ctx, x, bands_.data(job.ctx, walker)),
                       .begin = begin,
                       .end = end};
    if (job.expansion) {
      rows.ring_rows = ring_rows_;
    }
    filter_products_.run(rows, job.helpers);
  }

  void project(const Job& job, int64_t begin, int64_t end, int walker) const {
    const int64_t width = window_.width().output;
    const int64_t offset = begin * width * filters_;
    ConvOperands operands = project_.epilogue.between(job.ctx, bands_.data(job.ctx, walker),
                                                      job.ctx.output(0).data<float>() + offset);
    if (job.ctx.has_input(kResidual)) {
      operands.residual = job.ctx.input(kResidual).data<float>() + offset;
    }
    project_.products.run({job.ctx, job.pointwise, operands, job.helpers, walker},
                          (end - begin) * width);
  }

  Window window_;
  int64_t channels_;
  int64_t hidden_;
  int64_t filters_;

  /// Of the output, through all images.
  int64_t rows_;
  bool splits_rows_;
  int walkers_;

  std::optional<PointwiseStage> expand_;
  FilterPanels depthwise_;
  DepthwiseProducts filter_products_;
  StageEpilogue filter_;
  PointwiseStage project_;

  // Each walker has a ring of expanded rows and a band of filtered ones, of so many floats.
  int64_t ring_rows_ = 0;
  int64_t band_rows_ = 0;

  WorkspaceBuffer<float> rings_;
  WorkspaceBuffer<float> bands_;
  WorkspaceBuffer<Progress> progress_;
};

}  // namespace

TENON_REGISTER(plugin) {
  for (const char* op : {"separable_conv", "activated_separable_conv"}) {
    plugin.kernel<BandKernel>(op, "cpu", {.dtypes = DType::float32});
  }
}

}  // namespace tenon::nn::separable
