#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <tenon/plugin.hpp>
#include <type_traits>

#include "matrix_batch.hpp"
#include "packed_product.hpp"

namespace tenon::linalg {

using namespace sdk;

namespace {

void matmul_shape(ShapeContext& ctx) {
  for (const int input : {0, 1}) {
    require(!ctx.has_rank(input) || ctx.input(input).rank() > 0, "'", input == 0 ? "a" : "b",
            "' must have at least one axis, but is a scalar");
  }

  const Shape a = ctx.input(0);
  const Shape b = ctx.input(1);
  ctx.unify(a.at(-1), b.at(b.rank() > 1 ? -2 : -1),
            "'a' must have as many columns as 'b' has rows");

  const auto batch_of = [](const Shape& shape) {
    return shape.slice(0, std::max<int64_t>(shape.rank() - 2, 0));
  };
  Shape product = ctx.broadcast(batch_of(a), batch_of(b));
  if (a.rank() > 1) {
    product.push_back(a.at(-2));
  }
  if (b.rank() > 1) {
    product.push_back(b.at(-1));
  }
  ctx.set_output(0, product);
}

Value matrix_transpose(Value matrices) {
  Extents axes;
  axes.resize(matrices.rank(), 0);
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[axes.size() - 2], axes.back());
  return matrices.owner().call("transpose", {matrices}, {{"axes", Ints(axes)}});
}

void matmul_gradient(GradientContext& ctx) {
  // A vector takes part as a matrix of one row on the left, or of one column on the right.
  const bool a_is_vector = ctx.input(0).rank() == 1;
  const bool b_is_vector = ctx.input(1).rank() == 1;
  const auto call_if = [&](bool wanted, const char* op, Value value, int64_t axis) {
    return wanted ? ctx.call(op, {value}, {{"axes", {axis}}}) : value;
  };

  Value upstream = call_if(b_is_vector, "expand_dims", ctx.upstream(), -1);
  upstream = call_if(a_is_vector, "expand_dims", upstream, -2);

  if (ctx.wants(0)) {
    const Value b = call_if(b_is_vector, "expand_dims", ctx.input(1), -1);
    const Value each = ctx.call("matmul", {upstream, matrix_transpose(b)});
    ctx.set_gradient(
        0, ctx.call("sum_like", {call_if(a_is_vector, "squeeze", each, -2), ctx.input(0)}));
  }
  if (ctx.wants(1)) {
    const Value a = call_if(a_is_vector, "expand_dims", ctx.input(0), -2);
    const Value each = ctx.call("matmul", {matrix_transpose(a), upstream});
    ctx.set_gradient(
        1, ctx.call("sum_like", {call_if(b_is_vector, "squeeze", each, -1), ctx.input(1)}));
  }
}

/// The sums of so many columns stay in the first-level cache.
constexpr int64_t kStripColumns = 1024;

/// A row times some columns of a dense matrix. Unsigned arithmetic wraps.
template <typename T>
struct RowProduct {
  const T* left;
  const T* right;
  int64_t right_stride;
  int64_t depth;
  int64_t columns;

  /// Writes the sums over some of the depth.
  void add_up(int64_t begin, int64_t end, T* sums) const {
    using Wide = std::common_type_t<T, unsigned>;
    const int64_t count = columns;
    std::fill_n(sums, count, T{0});
    for (int64_t step = begin; step < end; ++step) {
      const Wide factor = left[step];
      const T* row = right + (step * right_stride);
      for (int64_t column = 0; column < count; ++column) {
        sums[column] += static_cast<T>(factor * row[column]);
      }
    }
  }

  /// Terms are added in blocks, as rounding errors grow with the length of a sum.
  void write(T* sums, Threads threads) const {
    constexpr int64_t kBlockDepth = 64;
    constexpr int64_t kCheckedDepth = 16 * kBlockDepth;

    std::array<T, kStripColumns> block;
    add_up(0, std::min(kBlockDepth, depth), sums);
    for (int64_t step = kBlockDepth; step < depth; step += kBlockDepth) {
      if (step % kCheckedDepth == 0) {
        threads.check_cancelled();
      }
      add_up(step, std::min(step + kBlockDepth, depth), block.data());
      std::transform(sums, sums + columns, block.begin(), sums, std::plus<T>());
    }
    if constexpr (std::is_floating_point_v<T>) {
      mend_overflows(sums, threads);
    }
  }

  /// Adds finite terms up again, in a wider range, where their sum is not finite.
  void mend_overflows(T* sums, Threads threads) const {
    for (int64_t column = 0; column < columns; ++column) {
      if (std::isfinite(sums[column])) {
        continue;
      }
      threads.check_cancelled();
      long double sum = 0;
      for (int64_t step = 0; step < depth && std::isfinite(sum); ++step) {
        sum += static_cast<long double>(left[step]) * right[(step * right_stride) + column];
      }
      sums[column] = std::isfinite(sum) ? static_cast<T>(sum) : sums[column];
    }
  }
};

template <typename T>
void multiply_by_rows(KernelContext& ctx) {
  const MatrixBatch batch(ctx.input(0), ctx.input(1));
  const int64_t rows = batch.count() * batch.rows;
  const int64_t strips = ceil_divide(batch.columns, kStripColumns).value();

  // An item is one row of one strip.
  const auto multiply_items = [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t row = item % rows;
      const int64_t first = item / rows * kStripColumns;
      const int64_t pair = row / batch.rows;
      const RowProduct<T> product{
          .left = ctx.input(0).data<T>() + batch.offset(batch.left, pair) +
                  ((row % batch.rows) * batch.left.row),
          .right = ctx.input(1).data<T>() + batch.offset(batch.right, pair) + first,
          .right_stride = batch.columns,
          .depth = batch.depth,
          .columns = std::min(kStripColumns, batch.columns - first)};
      product.write(ctx.output(0).data<T>() + (row * batch.columns) + first, ctx.threads());
    }
  };
  ctx.threads().parallel_for(rows * strips,
                             grain_for(batch.depth * std::min(batch.columns, kStripColumns)),
                             multiply_items);
}

void matmul_by_rows(KernelContext& ctx) {
  const DType dtype = ctx.input_dtype(0);
  visit_dtype<kUnsigned | DType::float64>(dtype == DType::float64 ? dtype : storage_dtype(dtype),
                                          [&]<typename T>() { multiply_by_rows<T>(ctx); });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("matmul", matmul_shape, promote_inputs)
      .doc("Multiplies matrices or vectors, and broadcasts any axes before the last two.")
      .example("[[1., 2.], [3., 4.]], [[5.], [6.]]", "[[17.], [39.]]")
      .input("a", kNumbers)
      .input("b", kNumbers)
      .output("product")
      .gradient(matmul_gradient, {"a", "b"})
      .decompose(compute_in_float32)
      .kernel<PackedProduct>("cpu", {.dtypes = DType::float32, .strided = true})
      .kernel("cpu", matmul_by_rows, {.dtypes = kIntegers | DType::float64});
}

}  // namespace tenon::linalg
