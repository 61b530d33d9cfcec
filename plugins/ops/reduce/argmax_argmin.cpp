#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <tenon/plugin.hpp>

#include "hooks.hpp"
#include "lanes.hpp"
#include "plan.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

void position_shape(ShapeContext& ctx) {
  const bool keepdims = ctx.attr<bool>("keepdims");
  const bool has_axis = ctx.has_attr("axis");
  if (!has_axis && !keepdims) {
    ctx.set_output(0, {});
  }

  const Shape x = ctx.input(0);
  AxisSet axes = has_axis ? AxisSet() : AxisSet::all(x.rank());
  const Dim length = has_axis ? x[axes.insert(ctx.attr<int64_t>("axis"), x.rank())] : x.count();
  require(!length.is(0), "an empty axis has no element to pick");
  ctx.set_output(0, reduced_shape(x, axes, keepdims));
}

void position_dtype(DTypeContext& ctx) { ctx.set_output(0, DType::int64); }

/// Whether a later element displaces the best so far. A tie does not, and the first NaN wins.
template <typename Operation, typename T>
bool displaces(T later, T best) {
  const bool no_better = std::is_same_v<Operation, Greatest> ? later <= best : later >= best;
  return !no_better && !is_nan(best);
}

/// Finds the best of each block with vectors, and searches only the block that won.
template <typename Operation, typename T>
int64_t best_in_range(const T* row, int64_t begin, int64_t end, Reducer reducer) {
  constexpr int64_t kBlockLength = 256;

  int64_t start = begin;
  if (end - begin > kBlockLength) {
    T best = row[begin];
    for (int64_t block = begin; block < end; block += kBlockLength) {
      T candidate;
      reducer.rows(row + block, 1, std::min(kBlockLength, end - block), &candidate);
      if (displaces<Operation>(candidate, best)) {
        best = candidate;
        start = block;
      }
    }
  }

  int64_t winner = start;
  for (int64_t index = start + 1; index < std::min(start + kBlockLength, end); ++index) {
    winner = displaces<Operation>(row[index], row[winner]) ? index : winner;
  }
  return winner;
}

template <typename Operation, typename T>
int64_t best_in_row(const T* row, int64_t length, Reducer reducer, Threads threads) {
  if (length <= kParallelGrain) {
    return best_in_range<Operation>(row, 0, length, reducer);
  }

  std::mutex mutex;
  int64_t winner = 0;
  threads.parallel_for(length, kParallelGrain, [&](int64_t begin, int64_t end) {
    const int64_t candidate = best_in_range<Operation>(row, begin, end, reducer);
    const std::scoped_lock lock(mutex);
    const int64_t earlier = std::min(winner, candidate);
    const int64_t later = std::max(winner, candidate);
    winner = displaces<Operation>(row[later], row[earlier]) ? later : earlier;
  });
  return winner;
}

template <typename Operation, typename T>
void best_in_bundle(const T* first, const Lanes& lanes, int64_t width, int64_t* winners,
                    Threads threads) {
  std::array<T, Lanes::kBundleWidth> best;
  std::copy_n(first, width, best.begin());
  std::fill_n(winners, width, 0);

  lanes.for_each_stretch(width, threads, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const T* row = first + (index * lanes.inner);
      for (int64_t column = 0; column < width; ++column) {
        if (displaces<Operation>(row[column], best[column])) {
          best[column] = row[column];
          winners[column] = index;
        }
      }
    }
  });
}

template <typename Operation>
void position_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const Lanes lanes = ctx.has_attr("axis") ? Lanes::along(x, ctx.attr<int64_t>("axis"))
                                           : Lanes{.outer = 1, .length = x.count(), .inner = 1};
  auto* positions = ctx.output(0).data<int64_t>();

  const DType dtype = x.dtype() == DType::boolean ? DType::uint8 : x.dtype();
  visit_dtype<kComputed.without(DType::boolean)>(dtype, [&]<typename T>() {
    const Reducer reducer = reducer_for<Operation, T>();
    lanes.for_each_bundle(ctx.threads(), [&](int64_t outer, int64_t column, int64_t width) {
      const T* first = x.data<T>() + (outer * lanes.length * lanes.inner) + column;
      int64_t* winners = positions + (outer * lanes.inner) + column;
      if (lanes.inner == 1) {
        *winners = best_in_row<Operation>(first, lanes.length, reducer, ctx.threads());
      } else {
        best_in_bundle<Operation>(first, lanes, width, winners, ctx.threads());
      }
    });
  });
}

OperatorBuilder& add_position(Plugin& plugin, const char* name, KernelFunction kernel) {
  return plugin.op(name, position_shape, position_dtype)
      .input("x")
      .output("indices")
      .optional_attr<int64_t>("axis")
      .attr("keepdims", false)
      .decompose(compute_in_float32)
      .kernel("cpu", kernel, {.dtypes = kComputed});
}

}  // namespace

TENON_REGISTER(plugin) {
  add_position(plugin, "argmax", position_cpu<Greatest>)
      .doc("Finds the first greatest element's index along an axis, or else in the flat tensor.")
      .example("[[1., 5., 5.], [7., 4., 0.]], axis=1", "[1, 0]");

  add_position(plugin, "argmin", position_cpu<Least>)
      .doc("Finds the first least element's index along an axis, or else in the flat tensor.")
      .example("[[1., 5., 1.], [7., 4., 0.]], axis=1", "[0, 2]");
}

}  // namespace tenon::reduce
