#include "conv_depthwise.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "activation/activation_simd.hpp"
#include "conv/conv_kernel.hpp"
#include "conv/transpose_simd.hpp"
#include "conv_depthwise_simd.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

/// The most rows of the input that one window covers.
constexpr int64_t kMostLines = 64;

/// The most rows of the output that are computed together.
constexpr int64_t kMostBandRows = 8;

class DepthwiseConv {
 public:
  static constexpr const char* kName = "depthwise";

  static bool suits(const Convolution& conv, Direction way) {
    const int64_t channels = conv.channels / conv.groups;
    const int64_t filters = conv.filters / conv.groups;
    const int64_t lanes = vector_lanes();
    const bool is_narrow =
        channels == 1 || (channels <= filters && filters < lanes && lanes % filters == 0);
    return conv.groups > 1 && conv.channels <= INT32_MAX && suits_depthwise(conv.window) &&
           (way == Direction::forward ? is_narrow : channels == 1 && filters == 1);
  }

  DepthwiseConv(PrepareContext& ctx, const Convolution& conv, Direction way)
      : panel_(depthwise_panel(ctx, kConvWeight)),
        products_(conv.window, way, conv.groups, panel_.layout()) {}

  void run(KernelContext& ctx, const Convolution& conv, const ConvOperands& operands) const {
    products_.run({.panel = panel_.get(ctx),
                   .operands = operands,
                   .begin = 0,
                   .end = conv.batch * products_.image_rows()},
                  ctx.threads());
  }

 private:
  FilterPanels panel_;
  DepthwiseProducts products_;
};

}  // namespace

bool suits_depthwise(const Window& window) {
  // Longer sums would round too much, and places far outside a line might overflow.
  constexpr int64_t kMostTaps = 1024;
  constexpr int64_t kLongestStep = 1 << 20;
  const WindowAxis& width = window.width();
  return window.tap_count <= std::min(kMostTaps, kMostLines * width.size) &&
         std::max({width.stride, width.dilation, width.before}) <= kLongestStep;
}

FilterPanels depthwise_panel(PrepareContext& ctx, int input) {
  if (ctx.input(input).dtype() != DType::float32) {
    decline();
  }
  return {ctx, input, {ctx.input(input), 1, Direction::forward}};
}

DepthwiseProducts::DepthwiseProducts(const Window& window, Direction way, int64_t groups,
                                     const PanelLayout& layout)
    : window_(window), way_(way), sweep_(window.axes, way), channels_(groups * layout.channels) {
  if (layout.filters != groups || layout.channels != 1 || groups < vector_lanes()) {
    for (int64_t filter = 0; filter < layout.filters + vector_lanes(); ++filter) {
      const int64_t group = std::min(filter / (layout.filters / groups), groups - 1);
      first_channels_.push_back(static_cast<int32_t>(group * layout.channels));
    }
  }
}

void DepthwiseProducts::run(const DepthwiseRows& rows, Threads threads) const {
  // A band of long rows is cut into pieces, which stay in the cache until they are activated.
  constexpr int64_t kPieceFloats = 64 * 1024;
  constexpr int64_t kMultiplyAddsPerOperation = 4;
  const PanelLayout& layout = rows.panel.layout;
  const int64_t count = rows.end - rows.begin;
  const int64_t bands = std::min(count, even_block_count(count, kMostBandRows, threads.count()));
  const int64_t height = ceil_divide(count, bands).value();
  const int64_t width = sweep_.width().output;
  const int64_t tile = kDepthwiseTilePixels * std::min(window_.width().dilation, width);
  const int64_t tiles = ceil_divide(kPieceFloats, height * tile * layout.filters).value();
  const int64_t length = std::min(width, tiles * tile);
  const int64_t pieces = ceil_divide(width, length).value();

  const auto run_pieces = [&](int64_t begin, int64_t end) {
    const auto first_row = [&](int64_t band) { return rows.begin + (band * count / bands); };
    for (int64_t item = begin; item < end; ++item) {
      const int64_t first = item % pieces * length;
      run_piece(rows, {first_row(item / pieces), first_row((item / pieces) + 1)},
                {first, std::min(first + length, width)});
    }
  };
  const int64_t work = height * length * layout.panel_length();
  threads.parallel_for(bands * pieces, grain_for(work / kMultiplyAddsPerOperation), run_pieces);
  if (way_ == Direction::forward) {
    spoil_padded_sums(window_, rows.panel, {rows.begin * width, rows.end * width},
                      rows.operands.output);
  }
}

void DepthwiseProducts::run_piece(const DepthwiseRows& rows, PixelRun band,
                                  PixelRun columns) const {
  const PanelLayout& layout = rows.panel.layout;
  const SweepAxis& width = sweep_.width();
  const int64_t line_length = width.input * channels_;
  const int64_t tap_length = layout.channels * layout.filters;

  std::array<DepthwiseLine, kMostBandRows * kMostLines> lines;
  std::array<std::span<const DepthwiseLine>, kMostBandRows> lines_of_rows;
  const float* weights = rows.panel.panel(0, nullptr);
  DepthwiseLine* next = lines.data();
  for (int64_t index = 0; index < band.count(); ++index) {
    DepthwiseLine* first = next;
    sweep_.for_each_row(band.begin + index, [&](int64_t input_row, int64_t first_tap) {
      const int64_t slot = input_row < rows.ring_rows ? input_row : input_row % rows.ring_rows;
      *next++ = {.x = rows.operands.x + (slot * line_length),
                 .weights = weights + (first_tap * tap_length)};
    });
    lines_of_rows[index] = {first, next};
  }

  const DepthwiseRun run{
      .rows = std::span(lines_of_rows).first(band.count()),
      .row_length = width.output * layout.filters,
      .line_length = line_length,
      .channels = channels_,
      .filters = layout.filters,
      .group_channels = layout.channels,
      .first_channels = first_channels_.empty() ? nullptr : first_channels_.data(),
      .taps = width.size,
      .tap_step = width.position_step * channels_,
      .weight_step = width.tap_step * tap_length,
      .place = (band.begin - rows.begin) * width.output * layout.filters};
  if (way_ == Direction::forward) {
    run_windows(rows.operands, run, columns);
  } else {
    run_spans(rows.operands, run, columns);
  }

  // Whole rows lie end to end.
  const int64_t joined = columns.count() == width.output ? band.count() : 1;
  float* results = rows.operands.output + run.place + (columns.begin * layout.filters);
  for (int64_t index = 0; index < band.count(); index += joined) {
    activate(rows.operands.activation, results + (index * run.row_length),
             joined * columns.count() * layout.filters);
  }
}

void DepthwiseProducts::run_windows(const ConvOperands& operands, DepthwiseRun run,
                                    PixelRun columns) const {
  // Dilated windows share their inputs with those one dilation away, if a row has enough of them.
  constexpr int64_t kFewestSharers = 4;
  const WindowAxis& width = window_.width();
  const bool shares = width.stride == 1 && columns.count() >= kFewestSharers * width.dilation;
  const int64_t phases = shares ? width.dilation : 1;

  const int64_t row_place = run.place;
  run.origin_step = phases * width.stride * channels_;
  run.place_step = phases * run.filters;
  for (int64_t first = columns.begin; first < columns.begin + phases; ++first) {
    run.origin = ((first * width.stride) - width.before) * channels_;
    run.pixels = (columns.end - first + phases - 1) / phases;
    run.place = row_place + (first * run.filters);
    convolve_depthwise(operands, run);
  }
}

void DepthwiseProducts::run_spans(const ConvOperands& operands, DepthwiseRun run,
                                  PixelRun columns) const {
  const SweepAxis& width = sweep_.width();
  const int64_t row_place = run.place;
  run.place_step = width.output_step * run.filters;

  for (const Span& whole : width.spans) {
    const Span span = width.part_of(whole, columns.begin, columns.end);
    run.first_weight = span.first_tap * run.filters;
    run.taps = span.taps;
    run.origin = span.origin * channels_;
    run.origin_step = span.step * channels_;
    run.pixels = span.count;
    run.place = row_place + (span.first * run.filters);
    convolve_depthwise(operands, run);
  }
}

TENON_REGISTER(plugin) {
  ConvKernel<DepthwiseConv>::add_to(plugin, kDepthwisePriority);
  TransposedConvKernel<DepthwiseConv>::add_to(plugin, kDepthwisePriority);
}

}  // namespace tenon::nn
