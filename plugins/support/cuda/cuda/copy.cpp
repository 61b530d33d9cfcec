#include "cuda/copy.hpp"

#include <optional>

#include "copy_source.hpp"
#include "cuda/walk.hpp"

namespace tenon::cuda {
namespace {

constexpr int kFrom = 0;
constexpr int kTo = 1;

constexpr int64_t kTileSide = 64;
constexpr int64_t kTileWidth = 4;

// A narrower matrix would leave most of each tile empty.
constexpr int64_t kLeastTiledSide = 16;

// The outer axis along which the source is contiguous, if tiles are the way to copy it.
std::optional<int64_t> transposed_axis(const sdk::StridedLoop& loop) {
  const sdk::Extents& shape = loop.shape();
  const bool rows_serve = loop.row_stride(kFrom) == 0 || loop.row_stride(kFrom) == 1;
  if (rows_serve || loop.row_stride(kTo) != 1 || shape.back() < kLeastTiledSide) {
    return std::nullopt;
  }

  for (int64_t axis = 0; axis < shape.size() - 1; ++axis) {
    if (loop.stride(kFrom, axis) == 1 && shape[axis] >= kLeastTiledSide) {
      return axis;
    }
  }
  return std::nullopt;
}

void copy_tiles(const Gpu& gpu, const sdk::StridedLoop& loop, int64_t column_axis,
                const sdk::TensorView& from, const sdk::TensorView& to) {
  const int64_t rows = loop.shape().back();
  const int64_t columns = loop.shape()[column_axis];
  const int64_t from_stride = loop.row_stride(kFrom);
  const int64_t to_stride = loop.stride(kTo, column_axis);

  int64_t multiples = rows | columns | from_stride | to_stride;
  sdk::Extents batch;
  std::array<sdk::Extents, 2> strides;
  for (int64_t axis = 0; axis < loop.shape().size() - 1; ++axis) {
    if (axis != column_axis) {
      batch.push_back(loop.shape()[axis]);
      for (const int operand : {kFrom, kTo}) {
        strides[operand].push_back(loop.stride(operand, axis));
        multiples |= loop.stride(operand, axis);
      }
    }
  }

  const int64_t pack_bytes = kTileWidth * element_bytes(to.dtype());
  const bool packs = multiples % kTileWidth == 0 && is_aligned(from.data(), pack_bytes) &&
                     is_aligned(to.data(), pack_bytes);
  const Walk matrices(batch, {strides[kFrom], strides[kTo]});
  const int64_t tiles =
      matrices.count() * ceil_divide(rows, kTileSide) * ceil_divide(columns, kTileSide);

  cudaKernel_t kernel = gpu.kernel(sources::copy, "transpose_tiles", storage_dtype(to.dtype()),
                                   packs ? kTileWidth : 1, kTileSide, kBlockThreads, matrices);
  gpu.launch(kernel, {.blocks = block_count(tiles)}, matrices, from.data(), to.data(), rows,
             columns, from_stride, to_stride);
}

void copy_packs(const Gpu& gpu, const sdk::StridedLoop& loop, const sdk::TensorView& from,
                const sdk::TensorView& to) {
  const int64_t bytes = element_bytes(to.dtype());
  const int64_t widest = kVectorBytes / bytes;
  const bool packs = loop.count() >= kLeastPackedCount && loop.row_stride(kTo) == 1 &&
                     is_packable(loop, kFrom, from.data(), bytes, widest) &&
                     is_packable(loop, kTo, to.data(), bytes, widest);
  const int64_t width = packs ? widest : 1;
  const bool repeats = packs && loop.row_stride(kFrom) == 0;

  const Walk places(loop, 2, width);
  cudaKernel_t kernel =
      gpu.kernel(sources::copy, "copy_packs", storage_dtype(to.dtype()), width, repeats, places);
  gpu.launch(kernel, grid_for(places.count()), places, from.data(), to.data());
}

}  // namespace

void copy_tensor(const Gpu& gpu, const sdk::TensorView& from, const sdk::TensorView& to) {
  if (to.count() == 0) {
    return;
  }

  const sdk::Extents from_strides = from.broadcast_strides(to.shape());
  const sdk::StridedLoop loop(to.shape(), {from_strides, to.strides()});
  if (const std::optional<int64_t> axis = transposed_axis(loop)) {
    copy_tiles(gpu, loop, *axis, from, to);
  } else {
    copy_packs(gpu, loop, from, to);
  }
}

void fill_with_zeros(const Gpu& gpu, const sdk::TensorView& tensor) {
  check(cudaMemsetAsync(tensor.data(), 0, tensor.bytes(), gpu.stream()), "filling with zeros");
}

}  // namespace tenon::cuda
