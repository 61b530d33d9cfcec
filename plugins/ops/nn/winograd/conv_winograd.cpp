// Winograd's F(4, 3) needs half the multiplications of a direct convolution along a line, and a
// quarter on a square. For each point, the transformed patches (tiles, channels) multiply the
// transformed filters (channels, filters). It serves only the tiles that its guard admits.
#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "activation/activation_simd.hpp"
#include "conv/conv_kernel.hpp"
#include "conv/transpose_simd.hpp"
#include "direct/conv_direct.hpp"
#include "guard.hpp"

namespace tenon::nn::winograd {
namespace {

using namespace sdk;

PanelLayout in_winograd_panels(PanelLayout layout) {
  layout.width = vector_lanes() * (layout.filters > vector_lanes() ? kPanelVectors : 1);
  return layout;
}

/// The processor cannot foresee a tile's scattered pixels.
[[gnu::always_inline]] inline void prefetch_tile(const OutputTile& tile,
                                                 const ConvOperands& operands) {
  const float* residual = operands.residual == nullptr ? operands.output : operands.residual;
  for (int64_t row = 0; row < tile.rows; ++row) {
    int64_t place = tile.place + tile.first_filter + (row * tile.row_stride);
    for (int64_t column = 0; column < tile.columns; ++column, place += tile.column_stride) {
      for (int64_t filter = 0; filter < tile.filters; filter += kCacheLine) {
        __builtin_prefetch(operands.output + place + filter);
        __builtin_prefetch(residual + place + filter);
      }
    }
  }
}

/// Points in the workspace, once for each worker.
class PointBuffer {
 public:
  PointBuffer() = default;

  /// An odd number of cache lines keeps the points out of each other's cache sets.
  PointBuffer(PrepareContext& ctx, int64_t row_length, int64_t rows, int workers)
      : stride_((ceil_divide(row_length, kCacheLine).value() | 1) * kCacheLine),
        rows_(ctx, Dim(stride_) * rows, workers) {}

  [[nodiscard]] Points of(const KernelContext& ctx, int worker) const {
    return {.data = rows_.data(ctx, worker), .stride = stride_};
  }

 private:
  int64_t stride_ = 0;
  WorkspaceBuffer<float> rows_;
};

/// Convolves the even tiles through the transforms, a block at a time.
class TileBlocks {
 public:
  TileBlocks(PrepareContext& ctx, const Tiling& tiling, const PanelLayout& layout)
      : tiling_(tiling),
        transforms_(tiling.has_squares() ? square_transforms() : line_transforms()),
        part_rows_(ceil_divide(layout.channels, kChannelBlock).value() * tiling.points()),
        zeros_(layout.channels) {
    // A block's transformed patches stay in the second-level cache, but it has tiles enough to
    // repay transforming the filters.
    constexpr int64_t kBlockFloats = 128 * 1024;
    constexpr int64_t kFewestBlockTiles = 27;
    constexpr int64_t kFewestTilesPerThread = 20;
    const int64_t patch_rows = tiling.parts() * part_rows_;
    const int64_t most_tiles =
        std::clamp(kBlockFloats / (patch_rows * kChannelBlock), kFewestBlockTiles, kMostBlockTiles);

    const int threads = ctx.threads().count();
    const bool has_panels_to_share = layout.panel_count() >= threads;
    splits_tiles_ = tiling.count >= (has_panels_to_share ? kFewestTilesPerThread : kTile) * threads;
    blocks_ = even_block_count(tiling.count, most_tiles, splits_tiles_ ? threads : 1);

    const int64_t block_tiles = ceil_divide(tiling.count, blocks_).value();
    patches_ =
        PointBuffer(ctx, block_tiles * kChannelBlock, patch_rows, splits_tiles_ ? threads : 1);
    products_ = PointBuffer(ctx, block_tiles * layout.width, tiling.points(), threads);
  }

  struct Job {
    const KernelContext& ctx;
    const ConvOperands& operands;
    const Panels& panels;
    ChannelWeights weights;

    /// Gets for each tile whether it was computed.
    bool* verdicts;
  };

  void run(const Job& job) const {
    // Threads take whole blocks of tiles, or else share each block's patches and then its panels.
    const Threads outer = splits_tiles_ ? job.ctx.threads() : Threads();
    const Threads inner = splits_tiles_ ? Threads() : job.ctx.threads();
    outer.parallel_for(blocks_, 1, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t index = begin; index < end; ++index) {
        const TileRange range{index * tiling_.count / blocks_,
                              (index + 1) * tiling_.count / blocks_};
        convolve_block(job, range, inner, worker);
        activate_block(job, range);
      }
    });
  }

 private:
  void convolve_block(const Job& job, TileRange range, Threads threads, int owner) const {
    const PanelLayout& layout = job.panels.layout;
    const int64_t grain = grain_for(tiling_.parts() * part_rows_ * kChannelBlock / 2);
    threads.parallel_for(range.end - range.begin, grain, [&](int64_t begin, int64_t end) {
      judge_tiles(tiling_, {range.begin + begin, range.begin + end}, job.operands.x, job.weights,
                  job.verdicts);
    });

    std::array<Tile, kMostBlockTiles> tiles;
    int64_t count = 0;
    for (int64_t number = range.begin; number < range.end; ++number) {
      if (job.verdicts[number]) {
        tiles[count++] = tiling_.tile(number);
      }
    }

    const Points patches = patches_.of(job.ctx, owner);
    threads.parallel_for(count, grain, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        transform_patches(job, tiles[index], patches.from(index * kChannelBlock));
      }
    });

    const auto multiply_panels = [&](int64_t begin, int64_t end, int helper) {
      // One of the two loops runs on its caller alone, as worker 0.
      const Points products = products_.of(job.ctx, owner + helper);
      for (int64_t panel = begin; panel < end; ++panel) {
        job.ctx.threads().check_cancelled();
        const float* weights = job.panels.panel_for(owner + helper, panel);
        transforms_.multiply({.patches = patches,
                              .tiles = count,
                              .panel = {weights, layout.taps, layout.channels, layout.width},
                              .filters = layout.filters_in(panel),
                              .products = products});
        finish_tiles(job, std::span(tiles).first(count), panel, products);
      }
    };
    threads.parallel_for(count > 0 ? layout.panel_count() : 0, 1, multiply_panels);
  }

  void transform_patches(const Job& job, const Tile& tile, Points points) const {
    const int64_t channels = job.panels.layout.channels;
    for (int64_t part = 0; part < tiling_.parts(); ++part) {
      std::array<const float*, kPatch * kPatch> pixels;
      std::fill_n(pixels.begin(), tiling_.points(), zeros_.data());
      tiling_.for_each_patch_pixel(tile, part, [&](int64_t row, int64_t column, int64_t pixel) {
        pixels[(row * kPatch) + column] = job.operands.x + (pixel * channels);
      });
      transforms_.transform_patch(pixels.data(), channels,
                                  {points.row(part * part_rows_), points.stride});
    }
  }

  void finish_tiles(const Job& job, std::span<const Tile> tiles, int64_t panel,
                    Points products) const {
    const PanelLayout& layout = job.panels.layout;
    const auto fetch = [&](const Tile& tile) {
      const OutputTile output{.rows = tile.rows,
                              .columns = tile.columns,
                              .first_filter = panel * layout.width,
                              .filters = layout.filters_in(panel),
                              .place = tiling_.first_pixel(tile) * layout.filters,
                              .row_stride = tiling_.width.output * layout.filters,
                              .column_stride = tiling_.width.dilation * layout.filters};
      prefetch_tile(output, job.operands);
      return output;
    };

    OutputTile next = fetch(tiles.front());
    for (int64_t index = 0; index < std::ssize(tiles); ++index) {
      const OutputTile tile = next;
      next = index + 1 < std::ssize(tiles) ? fetch(tiles[index + 1]) : tile;
      transforms_.finish_tile(products.from(index * layout.width), tile, job.operands);
    }
  }

  void activate_block(const Job& job, TileRange range) const {
    const int64_t filters = job.panels.layout.filters;
    if (!job.operands.activation.empty()) {
      for (const PixelRun run : tiling_.runs_of(range, job.verdicts, true)) {
        activate(job.operands.activation, job.operands.output + (run.begin * filters),
                 run.count() * filters);
      }
    }
  }

  Tiling tiling_;
  Transforms transforms_;

  /// The rows of points that the patches have for each part of the filters.
  int64_t part_rows_;

  /// The channels of a pixel in the padding.
  std::vector<float> zeros_;

  bool splits_tiles_ = false;
  int64_t blocks_ = 0;
  PointBuffer patches_;
  PointBuffer products_;
};

class WinogradConv {
 public:
  static constexpr const char* kName = "winograd";

  /// With few weights or tiles, or with tiles half outside, the transforms cost what they save.
  static bool suits(const Convolution& conv, Direction /*way*/) {
    constexpr int64_t kFewestChannels = 16;
    constexpr int64_t kFewestLineWeights = 4096;
    constexpr int64_t kFewestTiles = 8;
    if (conv.groups > 1 || std::min(conv.channels, conv.filters) < kFewestChannels ||
        !Tiling::fits(conv.window)) {
      return false;
    }

    const Tiling tiling(conv);
    const int64_t pixels_per_tile = conv.batch * conv.window.output_pixels / tiling.count;
    const int64_t weights = conv.channels * conv.filters * conv.window.tap_count;
    return tiling.count >= kFewestTiles &&
           (tiling.has_squares() ? pixels_per_tile >= kTile * kTile / 2
                                 : pixels_per_tile >= kTile - 1 && weights >= kFewestLineWeights);
  }

  WinogradConv(PrepareContext& ctx, const Convolution& conv, Direction way)
      : tiling_(conv),
        panels_(ctx, kConvWeight, in_winograd_panels({ctx.input(kConvWeight), 1, way}),
                survey_filters),
        verdicts_(ctx, tiling_.count),
        blocks_(ctx, tiling_, panels_.layout()),
        direct_(ctx, Sweep(conv.window.axes, way), panels_.layout()) {}

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    const Panels panels = panels_.get(ctx);
    const ChannelWeights weights{panels.survey, panels.survey + conv.channels, conv.channels};
    const DirectProducts::Job rest{ctx, panels, operands, ctx.threads()};
    if (may_be_even(weights)) {
      bool* verdicts = verdicts_.data(ctx);
      blocks_.run({ctx, operands, panels, weights, verdicts});
      direct_.run(rest, tiling_.runs_of({0, tiling_.count}, verdicts, false));
      return;
    }

    const int64_t pixels = conv.batch * conv.window.output_pixels;
    direct_.run(rest, pixels);
    spoil_padded_sums(conv.window, panels, {0, pixels}, operands.output);
  }

 private:
  Tiling tiling_;
  FilterPanels panels_;
  WorkspaceBuffer<bool> verdicts_;
  TileBlocks blocks_;
  DirectProducts direct_;
};

}  // namespace

TENON_REGISTER(plugin) { ConvKernel<WinogradConv>::add_to(plugin, kWinogradPriority); }

}  // namespace tenon::nn::winograd
