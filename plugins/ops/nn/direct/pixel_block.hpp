#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <vector>

#include "conv/conv_operands.hpp"

namespace tenon::nn {

struct PanelLayout;
struct Span;
struct Sweep;

/// The most terms that are summed in one go. That bounds the rounding, and the part of a panel that
/// has to stay in the cache.
inline constexpr int64_t kMostSliceRows = 512;

/// Adjacent rows of a panel, which meet adjacent floats of `x` from a pixel's origin plus `offset`.
struct Segment {
  int64_t offset;
  int64_t row;
  int64_t rows;
};

/// What one slice of a panel's rows adds to some pixels that have the same taps.
struct Pass {
  int64_t slice;
  int64_t first_pixel;
  int64_t end_pixel;
  int64_t first_segment;
  int64_t end_segment;

  /// Where the segments of these pixels start, through all slices.
  int64_t earliest_segment;
  bool is_last;

  [[nodiscard]] bool is_first() const { return first_segment == earliest_segment; }
};

/// Some output pixels, sorted by the taps that they have, and the passes that compute them. It
/// serves every panel of a weight.
class PixelBlock {
  // Most blocks fit here, and never go to the heap.
  std::array<std::byte, 16384> storage_;
  std::pmr::monotonic_buffer_resource memory_{storage_.data(), storage_.size()};

 public:
  PixelBlock(const Sweep& sweep, const PanelLayout& layout);

  void assign(std::span<const PixelRun> runs);

  /// For each pixel, in floats: its origin in `x`, and its place in the output.
  std::pmr::vector<int64_t> origins{&memory_};
  std::pmr::vector<int64_t> places{&memory_};

  std::pmr::vector<Segment> segments{&memory_};

  /// Slice by slice, so that each is read from memory once.
  std::pmr::vector<Pass> passes{&memory_};
  int64_t slice_rows;

 private:
  /// The pixels of one row that lie in one span.
  struct Stretch {
    int64_t kind;
    int64_t row;
    int64_t input_row;
    const Span* span;
    int64_t first;
    int64_t count;
    int64_t origin;
  };

  void add_stretches(int64_t row, int64_t begin, int64_t end);
  void add_pixels(const Stretch& stretch, int64_t first_pixel);
  void add_segments(const Stretch& example);
  void add_passes(const Stretch& example, int64_t first_pixel, int64_t end_pixel);

  const Sweep& sweep_;
  const PanelLayout& layout_;
  std::pmr::vector<Stretch> stretches_{&memory_};
};

}  // namespace tenon::nn
