// The CPU kernel of `separable_conv`. A thread walks down the images a band of rows at a time, so
// that the hidden layers stay in its own cache.
#include <algorithm>
#include <memory>
#include <optional>

#include "conv/conv_depthwise.hpp"
#include "conv/filter_panels.hpp"
#include "gemm/gemm.hpp"
#include "separable_conv.hpp"

namespace tenon::nn::separable {
namespace {

using namespace sdk;

/// About so many output pixels repay reading the weights once more.
constexpr int64_t kBandPixels = 96;

/// With fewer rows each, threads would spend too much on expanding those that they both need.
constexpr int64_t kFewestRowsPerThread = 6;

Window admitted_window(const PrepareContext& ctx) {
  Window window(ctx, ctx.input(kX).shape(), ctx.output(0).shape(),
                ctx.input(kDepthwise).shape().subspan(2));
  if (!ctx.attr<bool>("channels_last") || ctx.input(kX).count() == 0 ||
      window.tap_count > kMostDepthwiseTaps) {
    decline();
  }
  return window;
}

/// What one of the three convolutions does to its sums.
class StageEpilogue {
 public:
  StageEpilogue(const Attributes& call, const Stage& stage)
      : bias_(stage.bias), low_(call.attr<float>(stage.low)), high_(call.attr<float>(stage.high)) {}

  [[nodiscard]] gemm::Epilogue of(const KernelContext& ctx) const {
    return {.bias = ctx.has_input(bias_) ? ctx.input(bias_).data<float>() : nullptr,
            .low = low_,
            .high = high_};
  }

 private:
  Input bias_;
  float low_;
  float high_;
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
        depthwise_(depthwise_taps(ctx, kDepthwise)),
        pointwise_(filter_panels(ctx, kPointwise)),
        expand_(ctx, kExpand),
        filter_(ctx, kFilter),
        project_(ctx, kProject) {
    const WindowAxis height = window_.axes[0];
    const WindowAxis width = window_.width();
    const int64_t wanted =
        splits_rows_ ? ceil_divide(kBandPixels, width.output).value() : height.output;
    band_rows_ = std::min({wanted, height.output, rows_ / walkers_});
    bands_ = WorkspaceBuffer<float>(ctx, Dim(band_rows_) * width.output * hidden_, walkers_);

    if (ctx.has_input(kExpansion)) {
      expansion_.emplace(filter_panels(ctx, kExpansion));
      ring_rows_ = std::min(height.input, ((band_rows_ - 1) * height.stride) + height.span());
      rings_ = WorkspaceBuffer<float>(ctx, Dim(ring_rows_) * width.input * hidden_, walkers_);
    }

    progress_ = WorkspaceBuffer<Progress>(ctx, walkers_);
  }

  void run(KernelContext& ctx) const {
    const Job job{.ctx = ctx,
                  .expansion = expansion_ ? expansion_->get(ctx) : nullptr,
                  .depthwise = depthwise_.get(ctx),
                  .pointwise = pointwise_.get(ctx),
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
    const float* expansion;
    const float* depthwise;
    const float* pointwise;

    /// They share each band, if the rows are too few to be shared out.
    Threads helpers;
  };

  /// Where a thread stopped. If it goes on from there, its ring has rows that it needs again.
  struct Progress {
    int64_t output_row = 0;
    int64_t expanded_row = 0;
  };

  void walk(const Job& job, int64_t begin, int64_t end, int walker, Progress& progress) const {
    float* ring = rings_.data(job.ctx, walker);
    float* band = bands_.data(job.ctx, walker);
    int64_t expanded_row = begin == progress.output_row ? progress.expanded_row : 0;

    for (int64_t row = begin; row < end;) {
      const int64_t image_end = ((row / window_.output_rows) + 1) * window_.output_rows;
      const int64_t left = std::min(end, image_end) - row;
      const int64_t stop = row + ceil_divide(left, ceil_divide(left, band_rows_)).value();
      if (job.expansion != nullptr) {
        expanded_row = expand(job, row, stop, expanded_row, ring);
      }
      filter(job, row, stop, ring, band);
      project(job, row, stop, band);
      row = stop;
    }
    progress = {.output_row = end, .expanded_row = expanded_row};
  }

  /// Expands the input rows from `next` on that some output rows need, and gives the one after.
  int64_t expand(const Job& job, int64_t begin, int64_t end, int64_t next, float* ring) const {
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
      gemm::multiply({.rows = count * width,
                      .columns = hidden_,
                      .depth = channels_,
                      .left = job.ctx.input(kX).data<float>() + (next * width * channels_),
                      .left_stride = channels_,
                      .packed = job.expansion,
                      .output = ring + (slot * width * hidden_),
                      .output_stride = hidden_,
                      .epilogue = expand_.of(job.ctx)},
                     job.helpers);
      next += count;
    }
    return next;
  }

  void filter(const Job& job, int64_t begin, int64_t end, const float* ring, float* band) const {
    const gemm::Epilogue epilogue = filter_.of(job.ctx);
    DepthwiseRows rows{.window = window_,
                       .channels = hidden_,
                       .weight = job.depthwise,
                       .operands = {.x = job.ctx.input(kX).data<float>(),
                                    .bias = epilogue.bias,
                                    .residual = nullptr,
                                    .output = band,
                                    .low = epilogue.low,
                                    .high = epilogue.high},
                       .begin = begin,
                       .end = end};
    if (job.expansion != nullptr) {
      rows.operands.x = ring;
      rows.ring_rows = ring_rows_;
    }
    convolve_depthwise_rows(rows, job.helpers);
  }

  void project(const Job& job, int64_t begin, int64_t end, const float* band) const {
    const int64_t width = window_.width().output;
    const int64_t offset = begin * width * filters_;
    gemm::Epilogue epilogue = project_.of(job.ctx);
    if (job.ctx.has_input(kResidual)) {
      epilogue.residual = job.ctx.input(kResidual).data<float>() + offset;
      epilogue.residual_stride = filters_;
    }

    gemm::multiply({.rows = (end - begin) * width,
                    .columns = filters_,
                    .depth = hidden_,
                    .left = band,
                    .left_stride = hidden_,
                    .packed = job.pointwise,
                    .output = job.ctx.output(0).data<float>() + offset,
                    .output_stride = filters_,
                    .epilogue = epilogue},
                   job.helpers);
  }

  Window window_;
  int64_t channels_;
  int64_t hidden_;
  int64_t filters_;

  /// Of the output, through all images.
  int64_t rows_;
  bool splits_rows_;
  int walkers_;

  std::optional<PackedWeight> expansion_;
  PackedWeight depthwise_;
  PackedWeight pointwise_;
  StageEpilogue expand_;
  StageEpilogue filter_;
  StageEpilogue project_;

  // Each walker has a ring of expanded rows and a band of filtered ones, of so many floats.
  int64_t ring_rows_ = 0;
  int64_t band_rows_ = 0;

  WorkspaceBuffer<float> rings_;
  WorkspaceBuffer<float> bands_;
  WorkspaceBuffer<Progress> progress_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel<BandKernel>("separable_conv", "cpu", {.dtypes = DType::float32});
}

}  // namespace tenon::nn::separable
