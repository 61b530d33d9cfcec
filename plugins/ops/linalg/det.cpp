#include <algorithm>
#include <cmath>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <utility>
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
double eliminate(std::vector<double>& matrix, int64_t size, Threads threads) {
  // A product of some of the pivots may lie far outside the range of the whole.
  long double determinant = 1;
  for (int64_t column = 0; column < size; ++column) {
    if ((size - column) * size > kParallelGrain) {
      threads.check_cancelled();
    }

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
  return static_cast<double>(determinant);
}

template <typename T>
void load_matrix(const T* elements, int64_t area, std::vector<double>& matrix, Threads threads) {
  matrix.clear();
  for (int64_t start = 0; start < area; start += kParallelGrain) {
    if (start > 0) {
      threads.check_cancelled();
    }
    matrix.insert(matrix.end(), elements + start,
                  elements + std::min(start + kParallelGrain, area));
  }
}

void det_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const int64_t size = x.size(-1);
  const int64_t area = size * size;
  ctx.threads().parallel_for(
      ctx.output(0).count(), grain_for(area * size), [&](int64_t begin, int64_t end) {
        std::vector<double> matrix;
        matrix.reserve(area);
        visit_dtype<kDetDTypes>(x.dtype(), [&]<typename T>() {
          for (int64_t index = begin; index < end; ++index) {
            load_matrix(x.data<T>() + (index * area), area, matrix, ctx.threads());
            ctx.output(0).data<T>()[index] = static_cast<T>(eliminate(matrix, size, ctx.threads()));
          }
        });
      });
}

/// The cofactors, from the determinants of all minors. That costs more than an inverse would, but
/// holds for a singular matrix too.
void det_gradient(GradientContext& ctx) {
  const Value x = ctx.input(0);
  const int64_t size = x.shape().at(-1).value();
  if (size == 0) {
    ctx.set_gradient(0, ctx.call("zeros_like", {x}));
    return;
  }

  std::vector<int64_t> others;
  std::vector<int8_t> signs;
  for (int64_t left_out = 0; left_out < size; ++left_out) {
    for (int64_t index = 0; index < size; ++index) {
      signs.push_back(static_cast<int8_t>((left_out + index) % 2 == 0 ? 1 : -1));
      if (index != left_out) {
        others.push_back(index);
      }
    }
  }

  // The axes become (row left out, row, column left out, column), and the middle two swap.
  const Value kept = ctx.constant(DType::int64, Extents{size, size - 1}, others.data());
  const Value rows = ctx.call("take", {x, kept}, {{"axis", -2}});
  Extents order;
  while (order.size() < x.rank() + 2) {
    order.push_back(order.size());
  }
  std::swap(order[x.rank() - 1], order[x.rank()]);
  const Value minors = ctx.call("transpose", {ctx.call("take", {rows, kept}, {{"axis", -1}})},
                                {{"axes", Ints(order)}});

  const Value cofactors =
      ctx.call("det", {minors}) * ctx.constant(DType::int8, Extents{size, size}, signs.data());
  ctx.set_gradient(0, cofactors * ctx.call("expand_dims", {ctx.upstream()}, {{"axes", {-2, -1}}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("det", det_shape, promote_to_float)
      .doc("Computes the determinant of each matrix in the last two axes.")
      .example("[[1., 2.], [3., 4.]]", "-2.")
      .input("x", kNumbers)
      .output("determinant")
      .gradient(det_gradient, {"x"})
      .decompose(compute_in_float32)
      .kernel("cpu", det_cpu, {.dtypes = kDetDTypes});
}

}  // namespace tenon::linalg
