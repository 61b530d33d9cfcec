#pragma once

#include <cstdint>
#include <limits>
#include <tenon/plugin.hpp>
#include <vector>

#include "conv/filter_panels.hpp"

/// The algorithm for groups that are narrower than a vector, whose lanes then span several groups.
namespace tenon::nn {

struct DepthwiseRun;

/// Whether it takes these windows.
bool suits_depthwise(const Window& window);

/// The weight of an input, as it wants it: one panel of all filters. It declines 16 bits.
FilterPanels depthwise_panel(sdk::PrepareContext& ctx, int input);

/// Some rows of the output.
struct DepthwiseRows {
  const Panels& panel;

  /// Its output and residual start at the row `begin`.
  ConvOperands operands;
  int64_t begin;
  int64_t end;

  /// `x` is a ring of so many rows of the input.
  int64_t ring_rows = std::numeric_limits<int64_t>::max();
};

class DepthwiseProducts {
 public:
  DepthwiseProducts(const Window& window, Direction way, int64_t groups, const PanelLayout& layout);

  [[nodiscard]] int64_t image_rows() const { return sweep_.output_rows; }

  void run(const DepthwiseRows& rows, sdk::Threads threads) const;

 private:
  void run_piece(const DepthwiseRows& rows, PixelRun band, PixelRun columns) const;

  // Each computes some columns of the rows that `run` is set up for.
  void run_windows(const ConvOperands& operands, DepthwiseRun run, PixelRun columns) const;
  void run_spans(const ConvOperands& operands, DepthwiseRun run, PixelRun columns) const;

  Window window_;
  Direction way_;
  Sweep sweep_;
  int64_t channels_;

  /// As DepthwiseRun has them.
  std::vector<int32_t> first_channels_;
};

}  // namespace tenon::nn
