#include "conv_direct.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "conv/conv_kernel.hpp"
#include "conv/transpose_simd.hpp"
#include "conv_direct_simd.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

/// A block's inputs and outputs stay in the second-level cache while the panels stream past.
int64_t most_block_pixels(const Sweep& sweep, const PanelLayout& layout) {
  constexpr int64_t kBlockFloats = 64 * 1024;
  constexpr int64_t kFewestTiles = 17;
  constexpr int64_t kMostPhases = 4;
  const int64_t most_tiles = layout.depth() > kMostSliceRows ? 24 : 64;
  const int64_t tile_floats = kTilePixels * ((layout.groups * layout.channels) + layout.width);

  // Each phase of a transposed convolution reads other weights.
  const int64_t phases = std::min(sweep.width().output_step, kMostPhases);
  return std::clamp(kBlockFloats / tile_floats, kFewestTiles, most_tiles) * kTilePixels * phases;
}

PanelProduct product_of(const DirectProducts::Job& job, int64_t panel, int worker,
                        float* partial_sums) {
  const PanelLayout& layout = job.panels.layout;
  const int64_t group = panel / layout.group_panels();
  const int64_t in_group = panel % layout.group_panels();
  const int64_t filter = (group * layout.filters) + (in_group * layout.width);

  ConvOperands operands = job.operands;
  operands.x += group * layout.channels;
  operands.output += filter;
  operands.bias = operands.bias == nullptr ? nullptr : operands.bias + filter;
  operands.residual = operands.residual == nullptr ? nullptr : operands.residual + filter;
  return {.operands = operands,
          .panel = job.panels.panel_for(worker, panel),
          .width = layout.width,
          .filters = layout.filters_in(in_group),
          .narrow_successor = layout.is_narrow() ? job.panels.stored(panel + 1) : nullptr,
          .partial_sums = partial_sums};
}

class DirectConv {
 public:
  static constexpr const char* kName = "direct";

  static bool suits(const Convolution& /*conv*/, Direction /*way*/) { return true; }

  DirectConv(PrepareContext& ctx, const Convolution& conv, Direction way)
      : pixels_(conv.batch *
                (way == Direction::forward ? conv.window.output_pixels : conv.window.input_pixels)),
        panels_(ctx, kConvWeight, in_direct_panels({ctx.input(kConvWeight), conv.groups, way})),
        products_(ctx,
                  std::ranges::all_of(conv.window.axes, &WindowAxis::is_identity)
                      ? Sweep::pointwise(pixels_)
                      : Sweep(conv.window.axes, way),
                  panels_.layout()) {}

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    const Panels panels = panels_.get(ctx);
    products_.run({ctx, panels, operands, ctx.threads()}, pixels_);
    spoil_padded_sums(conv.window, panels, {0, pixels_}, operands.output);
  }

 private:
  int64_t pixels_;
  FilterPanels panels_;
  DirectProducts products_;
};

}  // namespace

PanelLayout in_direct_panels(PanelLayout layout) {
  const int64_t lanes = vector_lanes();
  const Dim vectors = ceil_divide(layout.filters, lanes);
  const bool has_few_filters = 4 * layout.filters <= lanes && layout.depth() >= lanes;

  // A panel that is widened must stay in the second-level cache as a whole.
  constexpr int64_t kMostWidenedFloats = 96 * 1024;
  const int64_t fitting = kMostWidenedFloats / (layout.depth() * lanes);
  const int64_t most_vectors = layout.is_narrow()
                                   ? std::clamp<int64_t>(fitting, 2, most_tile_vectors())
                                   : most_tile_vectors();
  layout.width = has_few_filters
                     ? 1
                     : ceil_divide(vectors, ceil_divide(vectors, most_vectors)).value() * lanes;
  return layout;
}

DirectProducts::DirectProducts(PrepareContext& ctx, Sweep sweep, const PanelLayout& layout)
    : sweep_(std::move(sweep)), most_block_pixels_(most_block_pixels(sweep_, layout)) {
  if (layout.depth() > kMostSliceRows) {
    partial_sums_ = WorkspaceBuffer<float>(
        ctx, most_block_pixels_ * std::max(layout.width, vector_lanes()), ctx.threads().count());
  }
}

template <typename Assign>
void DirectProducts::run_blocks(const Job& job, int64_t blocks, int64_t block_pixels,
                                const Assign& assign) const {
  // About as many multiply-adds as take the time of one cheap element operation.
  constexpr int64_t kMultiplyAddsPerOperation = 8;
  const PanelLayout& layout = job.panels.layout;
  const int64_t panels = layout.panel_count();
  const int64_t work = std::max(block_pixels, kTilePixels) * layout.panel_length();

  // An item is one panel for one block.
  const auto run_items = [&](int64_t begin, int64_t end, int helper) {
    float* partial_sums = partial_sums_.data(job.ctx, job.owner + helper);
    PixelBlock block(sweep_, layout);
    for (int64_t item = begin; item < end; ++item) {
      if (item == begin || item % panels == 0) {
        assign(block, item / panels);
      }
      multiply_block(block, product_of(job, item % panels, job.owner + helper, partial_sums));
    }
  };
  job.threads.parallel_for(blocks * panels, grain_for(work / kMultiplyAddsPerOperation), run_items);
}

void DirectProducts::run(const Job& job, int64_t pixels) const {
  // Threads that keep to their own pixels find them in their own caches, from layer to layer. They
  // share the panels of a single block only if those outweigh it, and can be shared evenly.
  constexpr int64_t kWeightsPerActivation = 3;
  const PanelLayout& layout = job.panels.layout;
  const int64_t threads = job.threads.count();
  const int64_t panels = layout.panel_count();
  const bool are_heavy = layout.depth() * layout.filters >
                         kWeightsPerActivation * pixels * (layout.channels + layout.filters);
  const bool shares_panels = are_heavy && (panels % threads == 0 || panels >= 4 * threads);
  const int64_t wanted = even_block_count(
      pixels, most_block_pixels_, shares_panels && pixels <= most_block_pixels_ ? 1 : threads);
  const int64_t length = ceil_divide(pixels, wanted * kTilePixels).value() * kTilePixels;

  run_blocks(job, ceil_divide(pixels, length).value(), length,
             [&](PixelBlock& block, int64_t index) {
               const PixelRun run{index * length, std::min((index + 1) * length, pixels)};
               block.assign({&run, 1});
             });
}

void DirectProducts::run(const Job& job, std::span<const PixelRun> runs) const {
  // The runs are cut where a block is full, and `starts` tells each block's first piece.
  std::vector<PixelRun> pieces;
  std::vector<size_t> starts;
  int64_t pixels = 0;
  for (PixelRun run : runs) {
    for (; run.begin < run.end; run.begin = pieces.back().end) {
      const int64_t used = pixels % most_block_pixels_;
      if (used == 0) {
        starts.push_back(pieces.size());
      }
      pieces.push_back({run.begin, std::min(run.end, run.begin + most_block_pixels_ - used)});
      pixels += pieces.back().count();
    }
  }
  starts.push_back(pieces.size());

  run_blocks(job, std::ssize(starts) - 1, std::min(pixels, most_block_pixels_),
             [&](PixelBlock& block, int64_t index) {
               block.assign({pieces.data() + starts[index], pieces.data() + starts[index + 1]});
             });
}

TENON_REGISTER(plugin) {
  ConvKernel<DirectConv>::add_to(plugin, kDirectPriority);
  TransposedConvKernel<DirectConv>::add_to(plugin, kDirectPriority);
}

}  // namespace tenon::nn
