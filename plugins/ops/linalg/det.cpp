#include <algorithm>
#include <cmath>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

namespace tenon::linalg {
namespace {

using namespace sdk;

constexpr DTypeSet kDetDTypes = DType::float32 | DType::float64;

void det_shape(ShapeContext& ctx) {
  constexpr const char* kRule = "the last two axes of 'x' must hold square matrices";
  const Shape x = ctx.input(0);
  require(x.rank() >= 2, kRule, "\nits rank is ", x.rank());
  ctx.unify(x.at(-2), x.at(-1), kRule);
  ctx.set_output(0, x.slice(0, x.rank() - 2));
}

/// Gaussian elimination with partial pivoting, which overwrites the matrix.
double eliminate(std::vector<double>& matrix, int64_t size) {
  double determinant = 1;
  for (int64_t column = 0; column < size; ++column) {
    double* top = &matrix[column * size];
    double* pivot = top;
    for (int64_t row = column + 1; row < size; ++row) {
      double* candidate = &matrix[row * size];
      pivot = std::abs(candidate[column]) > std::abs(pivot[column]) ? candidate : pivot;
    }
    if (pivot != top) {
      std::swap_ranges(top, top + size, pivot);
      determinant = -determinant;
    }

    // A column of zeros needs no elimination, but a NaN further on must still show.
    determinant *= top[column];
    for (int64_t row = column + 1; row < size; ++row) {
      double* below = &matrix[row * size];
      const double factor = top[column] == 0 ? below[column] : below[column] / top[column];
      for (int64_t index = column + 1; index < size; ++index) {
        below[index] -= factor * top[index];
      }
    }
  }
  return determinant;
}

void det_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const int64_t size = x.size(-1);
  const int64_t area = size * size;
  ctx.threads().parallel_for(
      ctx.output(0).count(), grain_for(area * size), [&](int64_t begin, int64_t end) {
        std::vector<double> matrix(area);
        visit_dtype<kDetDTypes>(x.dtype(), [&]<typename T>() {
          for (int64_t index = begin; index < end; ++index) {
            std::copy_n(x.data<T>() + (index * area), area, matrix.begin());
            ctx.output(0).data<T>()[index] = static_cast<T>(eliminate(matrix, size));
          }
        });
      });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("det", det_shape, promote_to_float)
      .doc("Computes the determinant of each matrix in the last two axes.")
      .example("[[1., 2.], [3., 4.]]", "-2.")
      .input("x", kNumbers)
      .output("determinant")
      .decompose(compute_in_float32)
      .kernel("cpu", det_cpu, {.dtypes = kDetDTypes});
}

}  // namespace tenon::linalg
