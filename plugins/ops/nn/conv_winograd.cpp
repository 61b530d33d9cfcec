// Winograd's F(4x4, 3x3) needs a quarter of the multiplications of a direct convolution. For each
// of 36 points, the transformed patches (tiles, channels) multiply the transformed filters
// (channels, filters). The price: an infinity or NaN in the input spoils each whole tile it
// touches.
#include <algorithm>
#include <array>
#include <vector>

#include "conv_kernel.hpp"
#include "conv_winograd_simd.hpp"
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

int64_t tiles_along(const WindowAxis& axis) { return (axis.output + kTile - 1) / kTile; }

int64_t tile_count(const Convolution& conv) {
  return conv.batch * tiles_along(conv.window.axes[0]) * tiles_along(conv.window.axes[1]);
}

/// Where a tile starts in the output.
struct Corner {
  Corner(const Convolution& conv, int64_t tile) {
    const int64_t rows = tiles_along(conv.window.axes[0]);
    const int64_t columns = tiles_along(conv.window.axes[1]);
    image = tile / columns / rows;
    row = tile / columns % rows * kTile;
    column = tile % columns * kTile;
  }

  int64_t image;
  int64_t row;
  int64_t column;
};

/// Packs transformed filters as (panels, points, channels, panel width).
void pack_transformed(Filters filters, const float* weight, float* packed, Threads threads) {
  const int64_t count = filters.channels * gemm::panel_width();
  std::vector<float> panels(gemm::packed_count(filters.channels, filters.count) * kTaps * kTaps);
  pack_filter_panels(filters, weight, panels.data(), threads);
  for (size_t start = 0; start < panels.size(); start += count * kTaps * kTaps) {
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
    return conv.window.axes.size() == 2 && std::ranges::all_of(conv.window.axes, is_plain) &&
           conv.groups == 1 && std::min(conv.channels, conv.filters) >= kFewestChannels &&
           tile_count(conv) >= kFewestTiles &&
           conv.batch * conv.window.output_pixels >= tile_count(conv) * kTile * kTile / 2;
  }

  WinogradConv(PrepareContext& ctx, const Convolution& conv, WorkspacePlan& workspace)
      : tiles_(tile_count(conv)),
        width_(gemm::panel_width()),
        stores_filters_(conv.channels * conv.filters <= kMostStoredFilters),
        weight_(stores_filters_
                    ? PackedWeight(ctx, kConvWeight, workspace, "conv winograd",
                                   gemm::packed_count(conv.channels, conv.filters) * kPoints,
                                   pack_transformed)
                    : filter_panels(ctx, kConvWeight, workspace)),
        zeros_(conv.channels) {
    const int threads = ctx.threads().count();
    splits_tiles_ = stores_filters_ && tiles_ >= 2 * gemm::kTileRows * threads;
    blocks_ = even_block_count(tiles_, stores_filters_ ? kStoredBlockTiles : kFreshBlockTiles,
                               splits_tiles_ ? threads : 1);

    const int64_t block_tiles = ceil_divide(tiles_, blocks_).value();
    patches_ = reserve(workspace, block_tiles * conv.channels, splits_tiles_ ? threads : 1);
    products_ = reserve(workspace, block_tiles * width_, threads);
    filters_ = reserve(workspace, kChannelBlock * width_, stores_filters_ ? 0 : threads);
  }

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    const Job job{.conv = conv,
                  .operands = operands,
                  .weight = weight_.get(ctx),
                  .workspace = ctx.workspace<float>()};

    // Threads take whole blocks of tiles, or else share each block's patches and then its panels.
    const Threads outer = splits_tiles_ ? ctx.threads() : Threads();
    const Threads inner = splits_tiles_ ? Threads() : ctx.threads();
    outer.parallel_for(blocks_, 1, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t first = index * tiles_ / blocks_;
        const Block block{.first = first,
                          .count = ((index + 1) * tiles_ / blocks_) - first,
                          .patches = patches_.of(job, worker)};
        convolve_block(job, block, inner, worker);
      }
    });
  }

 private:
  struct Job {
    const Convolution& conv;
    const ConvOperands& operands;
    const float* weight;
    float* workspace;
  };

  struct Block {
    int64_t first;
    int64_t count;
    Points patches;
  };

  /// Points in the workspace, once for each worker.
  struct Buffer {
    [[nodiscard]] Points of(const Job& job, int worker) const {
      return {.data = job.workspace + offset + (worker * kPoints * stride), .stride = stride};
    }

    int64_t offset = 0;
    int64_t stride = 0;
  };

  /// An odd number of cache lines keeps the points out of each other's cache sets.
  static Buffer reserve(WorkspacePlan& workspace, int64_t row_length, int workers) {
    const int64_t stride = (ceil_divide(row_length, kCacheLine).value() | 1) * kCacheLine;
    return {.offset = workspace.reserve(Dim(stride) * kPoints * workers), .stride = stride};
  }

  void convolve_block(const Job& job, const Block& block, Threads threads, int owner) const {
    const int64_t channels = job.conv.channels;
    threads.parallel_for(
        block.count, grain_for(kPoints * channels), [&](int64_t begin, int64_t end) {
          for (int64_t tile = begin; tile < end; ++tile) {
            transform_patch(
                patch_pixels(job, block.first + tile).data(), channels,
                {.data = block.patches.data + (tile * channels), .stride = block.patches.stride});
          }
        });

    const int64_t panels = (job.conv.filters + width_ - 1) / width_;
    threads.parallel_for(panels, 1, [&](int64_t begin, int64_t end, int helper) {
      // One of the two loops runs on its caller alone, as worker 0.
      const int worker = owner + helper;
      for (int64_t panel = begin; panel < end; ++panel) {
        multiply_points(job, block, panel, worker);
        finish_tiles(job, block, panel, products_.of(job, worker));
      }
    });
  }

  [[nodiscard]] std::array<const float*, kPoints> patch_pixels(const Job& job, int64_t tile) const {
    const WindowAxis height = job.conv.window.axes[0];
    const WindowAxis width = job.conv.window.axes[1];
    const Corner corner(job.conv, tile);
    const int64_t top = corner.row - height.before;
    const int64_t left = corner.column - width.before;
    const int64_t channels = job.conv.channels;

    std::array<const float*, kPoints> pixels;
    pixels.fill(zeros_.data());
    for (int64_t row = std::max<int64_t>(top, 0); row < std::min(top + kPatch, height.input);
         ++row) {
      const float* line =
          job.operands.x + (((corner.image * height.input) + row) * width.input * channels);
      const int64_t end = std::min(left + kPatch, width.input);
      for (int64_t column = std::max<int64_t>(left, 0); column < end; ++column) {
        pixels[((row - top) * kPatch) + column - left] = line + (column * channels);
      }
    }
    return pixels;
  }

  void multiply_points(const Job& job, const Block& block, int64_t panel, int worker) const {
    const int64_t channels = job.conv.channels;
    const int64_t row_length = channels * width_;
    const int64_t rows = stores_filters_ ? kPoints : kTaps * kTaps;
    const int64_t step = stores_filters_ ? channels : kChannelBlock;
    const Points products = products_.of(job, worker);

    for (int64_t channel = 0; channel < channels; channel += step) {
      const int64_t depth = std::min(step, channels - channel);
      const float* source = job.weight + (panel * rows * row_length) + (channel * width_);
      const Points fresh = filters_.of(job, worker);
      if (!stores_filters_) {
        transform_filters(source, row_length, depth * width_, fresh);
      }

      // Meanwhile the products fetch the filters that come next: each a quarter of one more tap.
      const bool is_last = channel + depth == channels;
      const float* next_taps =
          source + (is_last ? (rows * row_length) - (channel * width_) : depth * width_);
      for (int64_t point = 0; point < kPoints; ++point) {
        const float* filters =
            stores_filters_ ? source + (point * row_length) : fresh.data + (point * fresh.stride);
        const float* next_part =
            next_taps + (point / 4 * row_length) - ((3 - (point % 4)) * depth * width_ / 4);
        const gemm::Product product{
            .rows = block.count,
            .columns = width_,
            .depth = depth,
            .left = block.patches.data + (point * block.patches.stride) + channel,
            .left_stride = channels,
            .packed = filters,
            .output = products.data + (point * products.stride),
            .output_stride = width_};
        gemm::multiply_panel({.product = product,
                              .continues = channel > 0,
                              .upcoming = stores_filters_ ? filters + row_length : next_part});
      }
    }
  }

  void finish_tiles(const Job& job, const Block& block, int64_t panel, Points products) const {
    const int64_t height = job.conv.window.axes[0].output;
    const int64_t width = job.conv.window.axes[1].output;
    const int64_t filters = job.conv.filters;
    const auto fetch = [&](int64_t number) {
      const Corner corner(job.conv, block.first + number);
      const int64_t pixel = (((corner.image * height) + corner.row) * width) + corner.column;
      const OutputTile tile{.rows = std::min(kTile, height - corner.row),
                            .columns = std::min(kTile, width - corner.column),
                            .first_filter = panel * width_,
                            .filters = std::min(width_, filters - (panel * width_)),
                            .place = pixel * filters,
                            .row_stride = width * filters,
                            .column_stride = filters};
      prefetch_tile(tile, job.operands);
      return tile;
    };

    OutputTile next = fetch(0);
    for (int64_t number = 1; number <= block.count; ++number, products.data += width_) {
      const OutputTile tile = next;
      next = number < block.count ? fetch(number) : tile;
      finish_tile(products, tile, job.operands);
    }
  }

  int64_t tiles_;
  int64_t width_;
  bool stores_filters_;
  PackedWeight weight_;

  /// The channels of a pixel in the padding.
  std::vector<float> zeros_;

  bool splits_tiles_ = false;
  int64_t blocks_ = 0;
  Buffer patches_;
  Buffer products_;
  Buffer filters_;
};

}  // namespace

TENON_REGISTER(plugin) { ConvKernel<WinogradConv>::add_to(plugin, kWinogradPriority); }

}  // namespace tenon::nn::winograd
