// The matrix product for what cuBLASLt does not take: integers, and any strides or alignment.

constexpr int kSide = 16;  // A block has kSide by kSide threads,
constexpr int kSpan = 4;   // each of which makes kSpan by kSpan outputs.
constexpr int kTile = kSide * kSpan;

/// Rows of the left matrix, or columns of the right one, each of which runs along the depth.
template <typename T>
struct Lines {
  const T* first;
  int64_t count;
  int64_t line_stride;
  int64_t depth_stride;

  /// Copies kTile lines, kSide steps deep from `start`. What lies outside the matrix reads as 0.
  void stage(Wrapping<T> (&tile)[kSide][kTile + 1], int64_t start, int64_t depth) const {
    const int step = depth_stride == 1 ? threadIdx.x : threadIdx.y;
    for (int line = depth_stride == 1 ? threadIdx.y : threadIdx.x; line < kTile; line += kSide) {
      const bool inside = line < count && start + step < depth;
      tile[step][line] =
          inside ? Wrapping<T>(first[(line * line_stride) + ((start + step) * depth_stride)]) : 0;
    }
  }
};

/// `batches` gives each pair of matrices. The strides are those of a row and of a column. `bias`
/// and `residual` may be null, and are added before the sum is rounded.
template <typename T, typename Batches>
__global__ void multiply_tiles(const T* left, const T* right, const T* bias, const T* residual,
                               T* output, Batches batches, int64_t rows, int64_t columns,
                               int64_t depth, Array<int64_t, 2> left_strides,
                               Array<int64_t, 2> right_strides) {
  __shared__ Wrapping<T> left_tile[kSide][kTile + 1];
  __shared__ Wrapping<T> right_tile[kSide][kTile + 1];

  const int64_t down = (rows + kTile - 1) / kTile;
  const int64_t across = (columns + kTile - 1) / kTile;
  for (int64_t tile = blockIdx.x; tile < batches.count * down * across; tile += gridDim.x) {
    const int64_t batch = tile / across / down;
    const int64_t top = tile / across % down * kTile;
    const int64_t edge = tile % across * kTile;
    const auto offsets = batches.offsets(batch);
    const Lines<T> left_rows{left + offsets[0] + (top * left_strides[0]), rows - top,
                             left_strides[0], left_strides[1]};
    const Lines<T> right_columns{right + offsets[1] + (edge * right_strides[1]), columns - edge,
                                 right_strides[1], right_strides[0]};

    Wrapping<T> sums[kSpan * kSpan] = {};
    for (int64_t start = 0; start < depth; start += kSide) {
      left_rows.stage(left_tile, start, depth);
      right_columns.stage(right_tile, start, depth);
      __syncthreads();

#pragma unroll 2
      for (int step = 0; step < kSide; ++step) {
#pragma unroll
        for (int place = 0; place < kSpan * kSpan; ++place) {
          sums[place] += left_tile[step][threadIdx.y + (place / kSpan * kSide)] *
                         right_tile[step][threadIdx.x + (place % kSpan * kSide)];
        }
      }
      __syncthreads();
    }

#pragma unroll
    for (int place = 0; place < kSpan * kSpan; ++place) {
      const int64_t row = top + threadIdx.y + (place / kSpan * kSide);
      const int64_t column = edge + threadIdx.x + (place % kSpan * kSide);
      if (row < rows && column < columns) {
        const int64_t at = (((batch * rows) + row) * columns) + column;
        const Wrapping<T> sum = bias ? sums[place] + Wrapping<T>(bias[column]) : sums[place];
        output[at] = T(residual ? sum + Wrapping<T>(residual[at]) : sum);
      }
    }
  }
}
