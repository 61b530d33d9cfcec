// Winograd's F(4x4, 3x3) needs a quarter of the multiplications of a direct convolution. For each
// of 36 points, the transformed patches (tiles, channels) multiply the transformed filters
// (channels, filters). It serves only the tiles that its guard admits.
#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "conv_winograd_guard.hpp"
#include "gemm/panel.hpp"

namespace tenon::nn::winograd {
namespace {

using namespace sdk;

/// Transformed filters are four times as large. Beyond this many channels times filters, making
/// them in each run is as fast as reading them from memory.
constexpr int64_t kMostStoredFilters = 128 * 128;

/// The channels of a panel that are transformed together, and stay in the second-level cache.
constexpr int64_t kChannelBlock = 64;

/// The most tiles that are multiplied together: more where they repay transforming the filters.
constexpr int64_t kStoredBlockTiles = 30;
constexpr int64_t kFreshBlockTiles = 72;

constexpr int64_t kCacheLine = 64 / sizeof(float);

/// Packs transformed filters as (panels, points, channels, panel width).
void pack_transformed(Filters filters, const float* weight, float* packed, Threads threads) {
  const int64_t count = filters.channels * gemm::panel_width();
  std::vector<float> panels(gemm::packed_count(filters.channels, filters.count) * kKernel);
  pack_filter_panels(filters, weight, panels.data(), threads);
  for (size_t start = 0; start < panels.size(); start += count * kKernel) {
    transform_filters(&panels[start], count, count, {.data = packed, .stride = count});
    packed += count * kPoints;
  }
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
  PointBuffer(PrepareContext& ctx, int64_t row_length, int workers)
      : stride_((ceil_divide(row_length, kCacheLine).value() | 1) * kCacheLine),
        rows_(ctx, Dim(stride_) * kPoints, workers) {}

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
  TileProducts(PrepareContext& ctx, const Convolution& conv)
      : tiling_(conv),
        width_(gemm::panel_width()),
        stores_filters_(conv.channels * conv.filters <= kMostStoredFilters),
        zeros_(conv.channels) {
    if (stores_filters_) {
      stored_.emplace(ctx, kConvWeight, "conv winograd",
                      gemm::packed_count(conv.channels, conv.filters) * kPoints, pack_transformed);
    }

    const int threads = ctx.threads().count();
    splits_tiles_ = stores_filters_ && tiling_.count >= 2 * gemm::kTileRows * threads;
    blocks_ =
        even_block_count(tiling_.count, stores_filters_ ? kStoredBlockTiles : kFreshBlockTiles,
                         splits_tiles_ ? threads : 1);

    const int64_t block_tiles = ceil_divide(tiling_.count, blocks_).value();
    patches_ = PointBuffer(ctx, block_tiles * conv.channels, splits_tiles_ ? threads : 1);
    products_ = PointBuffer(ctx, block_tiles * width_, threads);
    filters_ = PointBuffer(ctx, kChannelBlock * width_, stores_filters_ ? 0 : threads);
  }

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands,
           const float* panels, std::span<const int64_t> tiles) const {
    const Job job{.ctx = ctx,
                  .conv = conv,
                  .operands = operands,
                  .weight = stored_ ? stored_->get(ctx) : panels};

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
    const float* weight;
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
                        block.patches.from(index * channels));
      }
    };
    threads.parallel_for(std::ssize(block.tiles), grain_for(kPoints * channels), transform_patches);

    const int64_t panels = (job.conv.filters + width_ - 1) / width_;
    threads.parallel_for(panels, 1, [&](int64_t begin, int64_t end, int helper) {
      // One of the two loops runs on its caller alone, as worker 0.
      const int worker = owner + helper;
      for (int64_t panel = begin; panel < end; ++panel) {
        if (stores_filters_) {
          multiply_stored_filters(job, block, panel, worker);
        } else {
          multiply_fresh_filters(job, block, panel, worker);
        }
        finish_tiles(job, block, panel, products_.of(job.ctx, worker));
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

  /// At one point, some channels of a block's patches times those of a panel's filters.
  struct PointProduct {
    int64_t point;
    int64_t first_channel;
    int64_t channels;
    const float* filters;
    const float* upcoming;
  };

  void multiply_point(const Job& job, const Block& block, Points products,
                      const PointProduct& part) const {
    const gemm::Product product{.rows = std::ssize(block.tiles),
                                .columns = width_,
                                .depth = part.channels,
                                .left = block.patches.row(part.point) + part.first_channel,
                                .left_stride = job.conv.channels,
                                .packed = part.filters,
                                .output = products.row(part.point),
                                .output_stride = width_};
    gemm::multiply_panel(
        {.product = product, .continues = part.first_channel > 0, .upcoming = part.upcoming});
  }

  void multiply_stored_filters(const Job& job, const Block& block, int64_t panel,
                               int worker) const {
    const int64_t point_length = job.conv.channels * width_;
    const float* filters = job.weight + (panel * kPoints * point_length);
    for (int64_t point = 0; point < kPoints; ++point, filters += point_length) {
      multiply_point(job, block, products_.of(job.ctx, worker),
                     {.point = point,
                      .first_channel = 0,
                      .channels = job.conv.channels,
                      .filters = filters,
                      .upcoming = filters + point_length});
    }
  }

  void multiply_fresh_filters(const Job& job, const Block& block, int64_t panel, int worker) const {
    constexpr int64_t kPointsPerTap = kPoints / kKernel;
    const int64_t channels = job.conv.channels;
    const int64_t tap_length = channels * width_;
    const int64_t panel_length = kKernel * tap_length;
    const float* panel_taps = job.weight + (panel * panel_length);
    const Points fresh = filters_.of(job.ctx, worker);

    for (int64_t first = 0; first < channels; first += kChannelBlock) {
      const int64_t count = std::min(kChannelBlock, channels - first);
      const int64_t length = count * width_;
      const float* taps = panel_taps + (first * width_);
      transform_filters(taps, tap_length, length, fresh);

      // Meanwhile the products fetch the taps that come next, each reaching further into one tap.
      const float* next_taps = first + count < channels ? taps + length : panel_taps + panel_length;
      for (int64_t point = 0; point < kPoints; ++point) {
        const float* next_tap = next_taps + (point / kPointsPerTap * tap_length);
        const int64_t reach = ((point % kPointsPerTap) + 1) * length / kPointsPerTap;
        multiply_point(job, block, products_.of(job.ctx, worker),
                       {.point = point,
                        .first_channel = first,
                        .channels = count,
                        .filters = fresh.row(point),
                        .upcoming = next_tap + reach - length});
      }
    }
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
  bool stores_filters_;
  std::optional<PackedWeight> stored_;

  /// The channels of a pixel in the padding.
  std::vector<float> zeros_;

  bool splits_tiles_ = false;
  int64_t blocks_ = 0;
  PointBuffer patches_;
  PointBuffer products_;
  PointBuffer filters_;
};

class WinogradConv {
 public:
  static constexpr const char* kName = "winograd";

  /// With few channels or tiles, or with tiles half outside, the transforms cost what they save.
  static bool suits(const Convolution& conv) {
    constexpr int64_t kFewestChannels = 16;
    constexpr int64_t kFewestTiles = 4;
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

  WinogradConv(PrepareContext& ctx, const Convolution& conv)
      : panels_(filter_panels(ctx, kConvWeight)),
        guard_(ctx, conv, panels_.constant()),
        tiles_(ctx, conv),
        windows_(ctx, Dim(kFewestPatches) * kKernel * conv.channels, ctx.threads().count()) {}

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    const float* panels = panels_.get(ctx);
    const Division division = guard_.divide(ctx, conv, operands.x, panels);
    const std::vector<PixelRun>& runs = division.direct_runs;
    if (!division.even_tiles.empty()) {
      tiles_.run(ctx, conv, operands, panels, division.even_tiles);
    }

    // Threads take whole runs, or share each if there are few.
    const bool splits_runs = std::ssize(runs) > 2 * int64_t{ctx.threads().count()};
    const Threads outer = splits_runs ? ctx.threads() : Threads();
    const Threads inner = splits_runs ? Threads() : ctx.threads();
    outer.parallel_for(std::ssize(runs), 1, [&](int64_t begin, int64_t end, int worker) {
      float* windows = windows_.data(ctx, worker);
      for (int64_t index = begin; index < end; ++index) {
        convolve_pixels(conv, operands, panels, runs[index], windows, inner);
      }
    });
  }

 private:
  PackedWeight panels_;
  Guard guard_;
  TileProducts tiles_;
  WorkspaceBuffer<float> windows_;
};

}  // namespace

TENON_REGISTER(plugin) { ConvKernel<WinogradConv>::add_to(plugin, kWinogradPriority); }

}  // namespace tenon::nn::winograd
