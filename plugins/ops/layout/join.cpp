#include "join.hpp"

#include <algorithm>
#include <selection/copy_bytes.hpp>

namespace tenon::layout {
namespace {

using namespace sdk;

/// The output is a matrix whose rows start at the joined axis. An input fills a band of columns.
struct Band {
  int64_t row_length;
  int64_t first_column;
  int64_t width;

  /// How many of the band's elements come before this position of the output.
  [[nodiscard]] int64_t count_before(int64_t position) const {
    const int64_t in_last_row = (position % row_length) - first_column;
    return (position / row_length * width) + std::clamp<int64_t>(in_last_row, 0, width);
  }
};

void copy_dense_item(const TensorView& item, const TensorView& joined, Band band, int64_t begin,
                     int64_t end) {
  const int64_t bytes = element_bytes(joined.dtype());
  const std::byte* from = item.data();
  std::byte* to = joined.data();

  int64_t row_start = (begin / band.width * band.row_length) + band.first_column;
  for (int64_t column = begin % band.width; begin < end; column = 0) {
    const int64_t length = std::min(band.width - column, end - begin);
    selection::copy_bytes(to + ((row_start + column) * bytes), from + (begin * bytes),
                          length * bytes);
    begin += length;
    row_start += band.row_length;
  }
}

void copy_strided_item(const TensorView& item, const TensorView& joined, int64_t axis, Band band,
                       int64_t begin, int64_t end) {
  Extents joined_strides;
  for (int64_t index = 0; index < joined.rank(); ++index) {
    if (index != axis || item.rank() == joined.rank()) {
      joined_strides.push_back(joined.stride(index));
    }
  }

  const int64_t bytes = element_bytes(joined.dtype());
  const StridedLoop loop(item.shape(), {item.strides(), joined_strides});
  loop.for_each_row(begin, end, [&](const StridedLoop::Offsets& offsets, int64_t length) {
    copy_row(joined.dtype(), item.data() + (offsets[0] * bytes), loop.row_stride(0),
             joined.data() + ((band.first_column + offsets[1]) * bytes), loop.row_stride(1),
             length);
  });
}

/// Writes the output's positions from `begin` up to `end`. They are one run of each input.
void join_range(const KernelContext& ctx, int64_t axis, int64_t begin, int64_t end) {
  const TensorView joined = ctx.output(0);
  Band band{.row_length = joined.count(axis, joined.rank()), .first_column = 0, .width = 0};

  for (int input = 0; input < ctx.input_count(); ++input) {
    const TensorView item = ctx.input(input);
    band.first_column += band.width;
    band.width = item.count(axis, item.rank());

    const int64_t first = band.count_before(begin);
    const int64_t last = band.count_before(end);
    if (first == last) {
      continue;
    }

    // A single column is quicker to copy as one strided row.
    const bool is_long_column = band.width == 1 && last - first > 16;
    if (item.is_dense() && !is_long_column) {
      copy_dense_item(item, joined, band, first, last);
    } else {
      copy_strided_item(item, joined, axis, band, first, last);
    }
  }
}

}  // namespace

void join_inputs(const KernelContext& ctx, int64_t axis) {
  const TensorView joined = ctx.output(0);
  const int64_t place = normalize_axis(axis, joined.rank());

  // A block stays in cache while the inputs take turns at it, yet outweighs a visit to each.
  const int64_t block = std::max(kParallelGrain, int64_t{1024} * ctx.input_count());
  ctx.threads().parallel_for(joined.count(), kParallelGrain, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin; first < end; first += block) {
      join_range(ctx, place, first, std::min(first + block, end));
    }
  });
}

}  // namespace tenon::layout
