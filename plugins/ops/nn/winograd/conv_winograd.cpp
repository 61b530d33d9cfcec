// Winograd's F(4x4, 3x3) needs a quarter of the multiplications of a direct convolution. For each
// of 36 points, the transformed patches (tiles, channels) multiply the transformed filters
// (channels, filters). It serves only the tiles that its guard admits.
#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "activation/activation_simd.hpp"
#include "conv/conv_kernel.hpp"
#include "conv/transpose_simd.hpp"
#include "conv_winograd_guard.hpp"
#include "direct/conv_direct.hpp"

namespace tenon::nn::winograd {
namespace {

using namespace sdk;

constexpr int64_t kCacheLine = 64 / sizeof(float);

/// A block's transformed patches stay in the second-level cache, but it has tiles enough to repay
/// transforming the filters.
int64_t most_block_tiles(int64_t channels) {
  constexpr int64_t kBlockFloats = 128 * 1024;
  return std::clamp<int64_t>(kBlockFloats / (kPoints * channels), 32, 56);
}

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
      __builtin_prefetch(operands.output + place);
      __builtin_prefetch(residual + place);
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

/// Convolves tiles through the transforms.
class TileProducts {
 public:
  TileProducts(PrepareContext& ctx, const Convolution& conv, int64_t width)
      : tiling_(conv), width_(width), zeros_(conv.channels) {
    constexpr int64_t kFewestTilesPerThread = 20;
    const int threads = ctx.threads().count();
    splits_tiles_ = tiling_.count >= kFewestTilesPerThread * threads;
    blocks_ = even_block_count(tiling_.count, most_block_tiles(conv.channels),
                               splits_tiles_ ? threads : 1);

    const int64_t block_tiles = ceil_divide(tiling_.count, blocks_).value();
    const int64_t patch_rows = ceil_divide(conv.channels, kChannelBlock).value() * kPoints;
    patches_ =
        PointBuffer(ctx, block_tiles * kChannelBlock, patch_rows, splits_tiles_ ? threads : 1);
    products_ = PointBuffer(ctx, block_tiles * width_, kPoints, threads);
  }

  void run(const KernelContext& ctx, const Convolution& conv, const ConvOperands& operands,
           const Panels& panels, std::span<const int64_t> tiles) const {
    const Job job{.ctx = ctx, .conv = conv, .operands = operands, .panels = panels};

    // Threads take whole blocks of tiles, or else share each block's patches and then its panels.
    const Threads outer = splits_tiles_ ? ctx.threads() : Threads();
    const Threads inner = splits_tiles_ ? Threads() : ctx.threads();
    const int64_t blocks = std::min(blocks_, std::ssize(tiles));
    outer.parallel_for(blocks, 1, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t first = index * std::ssize(tiles) / blocks;
        const int64_t last = (index + 1) * std::ssize(tiles) / blocks;
        const Block block{.tiles = tiles.subspan(first, last - first),
                          .patches = patches_.of(job.ctx, worker)};
        convolve_block(job, block, inner, worker);
      }
    });
  }

 private:
  struct Job {
    const KernelContext& ctx;
    const Convolution& conv;
    const ConvOperands& operands;
    const Panels& panels;
  };

  struct Block {
    std::span<const int64_t> tiles;
    Points patches;
  };

  void convolve_block(const Job& job, const Block& block, Threads threads, int owner) const {
    const int64_t channels = job.conv.channels;
    const auto transform_patches = [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        transform_patch(patch_pixels(job, block.tiles[index]).data(), channels,
                        block.patches.from(index * kChannelBlock));
      }
    };
    threads.parallel_for(std::ssize(block.tiles), grain_for(kPoints * channels), transform_patches);

    const PanelLayout& layout = job.panels.layout;
    threads.parallel_for(layout.panel_count(), 1, [&](int64_t begin, int64_t end, int helper) {
      // One of the two loops runs on its caller alone, as worker 0.
      const Points products = products_.of(job.ctx, owner + helper);
      for (int64_t panel = begin; panel < end; ++panel) {
        job.ctx.threads().check_cancelled();
        multiply_points(block.patches, std::ssize(block.tiles),
                        {job.panels.weights + (panel * layout.panel_length()), channels, width_},
                        layout.filters_in(panel), products);
        finish_tiles(job, block, panel, products);
      }
    });
  }

  [[nodiscard]] std::array<const float*, kPoints> patch_pixels(const Job& job, int64_t tile) const {
    std::array<const float*, kPoints> pixels;
    pixels.fill(zeros_.data());
    tiling_.for_each_patch_pixel(
        tiling_.tile(tile), [&](int64_t row, int64_t column, int64_t pixel) {
          pixels[(row * kPatch) + column] = job.operands.x + (pixel * job.conv.channels);
        });
    return pixels;
  }

  void finish_tiles(const Job& job, const Block& block, int64_t panel, Points products) const {
    const int64_t filters = job.conv.filters;
    const auto fetch = [&](int64_t index) {
      const Tile tile = tiling_.tile(block.tiles[index]);
      const OutputTile output{.rows = tile.rows,
                              .columns = tile.columns,
                              .first_filter = panel * width_,
                              .filters = std::min(width_, filters - (panel * width_)),
                              .place = tiling_.first_pixel(tile) * filters,
                              .row_stride = tiling_.width.output * filters,
                              .column_stride = filters};
      prefetch_tile(output, job.operands);
      return output;
    };

    const int64_t count = std::ssize(block.tiles);
    OutputTile next = fetch(0);
    for (int64_t index = 0; index < count; ++index) {
      const OutputTile tile = next;
      next = index + 1 < count ? fetch(index + 1) : tile;
      finish_tile(products.from(index * width_), tile, job.operands);
    }
  }

  Tiling tiling_;
  int64_t width_;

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

  /// With few channels or tiles, or with tiles half outside, the transforms cost what they save.
  static bool suits(const Convolution& conv, Direction /*way*/) {
    constexpr int64_t kFewestChannels = 16;
    constexpr int64_t kFewestTiles = 8;
    const auto is_plain = [](const WindowAxis& axis) {
      return axis.size == kTaps && axis.stride == 1 && axis.dilation == 1;
    };
    if (conv.window.axes.size() != 2 || !std::ranges::all_of(conv.window.axes, is_plain)) {
      return false;
    }

    const int64_t tiles = Tiling(conv).count;
    return conv.groups == 1 && std::min(conv.channels, conv.filters) >= kFewestChannels &&
           tiles >= kFewestTiles &&
           conv.batch * conv.window.output_pixels >= tiles * kTile * kTile / 2;
  }

  WinogradConv(PrepareContext& ctx, const Convolution& conv, Direction way)
      : panels_(ctx, kConvWeight, in_winograd_panels({ctx.input(kConvWeight), 1, way}),
                survey_filters),
        guard_(ctx, conv),
        tiles_(ctx, conv, panels_.layout().width),
        direct_(ctx, Sweep(conv.window.axes, way), panels_.layout()) {}

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    const Panels panels = panels_.get(ctx);
    const Division division = guard_.divide(ctx, conv, operands.x, panels.survey);
    ConvOperands plain = operands;
    plain.activation = {};
    tiles_.run(ctx, conv, plain, panels, division.even_tiles);
    direct_.run({ctx, panels, plain, ctx.threads()}, division.direct_runs);

    const int64_t pixels = conv.batch * conv.window.output_pixels;
    spoil_padded_sums(conv.window, panels, {0, pixels}, operands.output);
    ctx.threads().parallel_for(operands.activation.empty() ? 0 : pixels * conv.filters,
                               kParallelGrain, [&](int64_t begin, int64_t end) {
                                 activate(operands.activation, operands.output + begin,
                                          end - begin);
                               });
  }

 private:
  FilterPanels panels_;
  Guard guard_;
  TileProducts tiles_;
  DirectProducts direct_;
};

}  // namespace

TENON_REGISTER(plugin) { ConvKernel<WinogradConv>::add_to(plugin, kWinogradPriority); }

}  // namespace tenon::nn::winograd
