/// One row times a matrix, plus `bias` and `residual`, which may be null. A team of threads shares
/// each column's depth, and threadIdx.x runs along the axis on which the matrix is contiguous.
template <typename T, bool kAlongDepth, int kWarps>
__global__ void __launch_bounds__(kWarps* kWarpThreads)
    multiply_row(const T* __restrict__ row, const T* __restrict__ matrix, const T* bias,
                 const T* residual, T* output, int64_t columns, int64_t depth, int64_t row_step,
                 int64_t depth_step, int64_t column_step) {
  using Real = Widened<T>;
  constexpr int kTeam = kAlongDepth ? kWarpThreads : kWarps;
  constexpr int kTeams = kAlongDepth ? kWarps : kWarpThreads;
  __shared__ Real sums[kTeams][kTeam + 1];

  const int member = kAlongDepth ? threadIdx.x : threadIdx.y;
  const int team = kAlongDepth ? threadIdx.y : threadIdx.x;
  const int64_t column = (int64_t{blockIdx.x} * kTeams) + team;

  Real sum = 0;
  if (column < columns) {
#pragma unroll 8
    for (int64_t step = member; step < depth; step += kTeam) {
      sum +=
          Real(row[step * row_step]) * Real(matrix[(step * depth_step) + (column * column_step)]);
    }
  }
  sums[team][member] = sum;
  __syncthreads();

  if (member == 0 && column < columns) {
    for (int other = 1; other < kTeam; ++other) {
      sum += sums[team][other];
    }
    sum = bias ? sum + Real(bias[column]) : sum;
    output[column] = T(residual ? sum + Real(residual[column]) : sum);
  }
}
