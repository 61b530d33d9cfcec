#include "make_dense.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <tenon/sdk/strided_loop.hpp>

#include "matrix_copy.hpp"
#include "streaming.hpp"

namespace tenon::cpu {
namespace {

using namespace sdk;

constexpr int kSource = 0;
constexpr int kTarget = 1;

/// A tile's bytes, and those of its rows when it is transposed. It fits in the first-level cache.
constexpr int64_t kTileBytes = 32768;
constexpr int64_t kTileRowBytes = 256;

/// The axis that forms matrices with the last one: that along which the source is the most compact,
/// if the last is not, and otherwise its neighbour.
int64_t row_axis_of(const StridedLoop& loop) {
  const int64_t last = loop.shape().size() - 1;
  int64_t compact = last;
  for (int64_t axis = 0; axis < last; ++axis) {
    const int64_t stride = std::abs(loop.stride(kSource, axis));
    if (stride != 0 && stride < std::abs(loop.stride(kSource, compact))) {
      compact = axis;
    }
  }
  return std::min(compact, last - 1);
}

/// Transposes a tile within the cache, and then streams its rows to their places.
void stream_tile(MatrixCopy layout, const std::byte* from, std::byte* to) {
  // Rows a power of two apart would compete for a few of the cache's sets.
  constexpr int64_t kPitch = kTileRowBytes + TENON_ALIGNMENT;
  alignas(TENON_ALIGNMENT) std::array<std::byte, kTileBytes / kTileRowBytes * kPitch> staged;

  const int64_t target_pitch = layout.to_row_stride * layout.element_bytes;
  layout.to_row_stride = kPitch / layout.element_bytes;
  copy_matrix(layout, from, staged.data());
  for (int64_t row = 0; row < layout.rows; ++row) {
    stream_bytes(staged.data() + (row * kPitch), to + (row * target_pitch), kTileRowBytes);
  }
  finish_streaming();
}

/// A copy of two axes or more, cut into tiles that are each a part of one matrix.
class TiledCopy {
 public:
  TiledCopy(const StridedLoop& loop, int64_t element_bytes)
      : loop_(loop), bytes_(element_bytes), row_axis_(row_axis_of(loop)), grid_(loop.shape()) {
    const int64_t rows = loop.shape()[row_axis_];
    const int64_t columns = loop.shape().back();
    const int64_t area = kTileBytes / bytes_;
    const bool transposes = std::abs(loop.row_stride(kSource)) > 1;
    const int64_t widest = transposes ? std::max(kTileRowBytes / bytes_, area / rows) : area;

    streams_ = transposes && loop.count() * bytes_ >= kStreamedBytes;
    tile_.resize(grid_.size(), 1);
    tile_.back() = std::min(columns, widest);
    tile_[row_axis_] = std::min(rows, area / tile_.back());
    for (int64_t axis = 0; axis < grid_.size(); ++axis) {
      grid_[axis] = (grid_[axis] + tile_[axis] - 1) / tile_[axis];
    }
  }

  [[nodiscard]] int64_t tile_count() const { return product(grid_); }
  [[nodiscard]] int64_t tile_size() const { return product(tile_); }

  void copy_tile(int64_t index, const std::byte* from, std::byte* to) const {
    Extents sizes = tile_;
    for (int64_t axis = grid_.size() - 1; axis >= 0; --axis) {
      const int64_t start = index % grid_[axis] * tile_[axis];
      index /= grid_[axis];
      sizes[axis] = std::min(tile_[axis], loop_.shape()[axis] - start);
      from += start * loop_.stride(kSource, axis) * bytes_;
      to += start * loop_.stride(kTarget, axis) * bytes_;
    }

    const MatrixCopy layout{.element_bytes = bytes_,
                            .rows = sizes[row_axis_],
                            .columns = sizes.back(),
                            .from_row_stride = loop_.stride(kSource, row_axis_),
                            .from_column_stride = loop_.row_stride(kSource),
                            .to_row_stride = loop_.stride(kTarget, row_axis_)};
    if (streams_ && layout.columns * bytes_ == kTileRowBytes) {
      stream_tile(layout, from, to);
    } else {
      copy_matrix(layout, from, to);
    }
  }

 private:
  const StridedLoop& loop_;
  int64_t bytes_;
  int64_t row_axis_;
  bool streams_;
  Extents grid_;  ///< Per axis, the number of tiles.
  Extents tile_;  ///< Per axis, the size of a whole tile.
};

}  // namespace

void make_dense(const TensorView& from, const TensorView& to, Threads threads) {
  if (to.count() == 0) {
    return;
  }

  const StridedLoop loop(to.shape(), {from.strides(), to.strides()});
  if (loop.shape().size() == 1) {
    copy_tensor(from, to, threads);
    return;
  }

  const TiledCopy copy(loop, element_bytes(to.dtype()));
  threads.parallel_for(copy.tile_count(), grain_for(2 * copy.tile_size()),
                       [&](int64_t begin, int64_t end) {
                         for (int64_t tile = begin; tile < end; ++tile) {
                           copy.copy_tile(tile, from.data(), to.data());
                         }
                       });
}

}  // namespace tenon::cpu
