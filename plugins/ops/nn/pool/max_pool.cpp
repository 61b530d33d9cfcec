#include <limits>
#include <numeric>
#include <tenon/plugin.hpp>

#include "pool.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

constexpr DTypeSet kMaxPoolDTypes = kNumbers.without(kHalves);

/// The index of the maximum of a window that lies wholly in the padding.
constexpr int64_t kNowhere = -1;

/// The maximum of such a window.
template <typename T>
constexpr T kLeast = std::numeric_limits<T>::has_infinity ? -std::numeric_limits<T>::infinity()
                                                          : std::numeric_limits<T>::lowest();

template <typename T>
bool is_nan(T number) {
  return number != number;  // NOLINT(misc-redundant-expression): it serves integers too.
}

template <typename T>
T greater_or_nan(T best, T item) {
  best = is_nan(item) ? item : best;
  return item > best ? item : best;
}

template <typename T>
void absorb_greater(const Fold<T>& fold) {
  if constexpr (requires { fold_greatest(fold); }) {
    if (fold.length > 1) {
      fold_greatest(fold);
      return;
    }
  }
  fold_with(fold, [](T best, T item) { return greater_or_nan(best, item); });
}

/// Lets the lanes of one pixel, which starts at `place` in `x`, challenge the best ones so far.
template <typename T>
void challenge(const T* x, int64_t place, int64_t lanes, T* __restrict best,
               int64_t* __restrict places) {
  for (int64_t lane = 0; lane < lanes; ++lane) {
    // Which one wins is a toss-up, so a mask is faster than a branch.
    const T item = x[place + lane];
    const int32_t wins = -(int32_t{!(item <= best[lane])} & int32_t{!is_nan(best[lane])});
    places[lane] += (place + lane - places[lane]) & int64_t{wins};
    best[lane] = greater_or_nan(best[lane], item);
  }
}

/// Finds the first greatest element, or first NaN, of each window of a row, and its place in `x`.
template <typename T>
void locate_maxima(const Pooling& pool, const T* x, int64_t row, T* best, int64_t* places) {
  const WindowAxis width = pool.window.width();
  const int64_t lanes = pool.lanes;
  std::fill_n(best, width.output * lanes, kLeast<T>);
  std::fill_n(places, width.output * lanes, kNowhere);

  pool.window.for_each_row(row, [&](int64_t input_row, int64_t) {
    for (int64_t column = 0; column < width.output; ++column) {
      const Taps taps = width.taps(column);
      int64_t* own = places + (column * lanes);
      for (int64_t tap = taps.first; tap < taps.last; ++tap) {
        const int64_t place = ((input_row * width.input) + taps.position(tap)) * lanes;
        if (*own == kNowhere) {
          std::iota(own, own + lanes, place);
        }
        challenge(x, place, lanes, best + (column * lanes), own);
      }
    }
  });
}

class MaxPool {
 public:
  explicit MaxPool(PrepareContext& ctx) : pool_(ctx, ctx.input(0).shape(), ctx.output(0).shape()) {
    pool_.prepare_fold(ctx);
  }

  void run(KernelContext& ctx) const {
    visit_dtype<kMaxPoolDTypes>(ctx.input_dtype(0), [&]<typename T>() {
      const T* x = ctx.input(0).data<T>();
      int64_t* indices = ctx.output_count() > 1 ? ctx.output(1).data<int64_t>() : nullptr;
      pool_.fold<T>(ctx, kLeast<T>, absorb_greater<T>, [&](int64_t row, T* maxima) {
        if (indices != nullptr) {
          locate_maxima(pool_, x, row, maxima, indices + pool_.output_place(row, 0));
        }
      });
    });
  }

 private:
  Pooling pool_;
};

template <typename T>
class MaxPoolGradient {
 public:
  explicit MaxPoolGradient(PrepareContext& ctx)
      : pool_(ctx, ctx.input(1).shape(), ctx.input(0).shape()),
        row_length_(pool_.output_place(1, 0)),
        places_(ctx, row_length_, ctx.threads().count()),
        maxima_(ctx, row_length_, ctx.threads().count()) {}

  void run(KernelContext& ctx) const {
    const T* upstream = ctx.input(0).data<T>();
    const T* x = ctx.input(1).data<T>();
    T* gradient = ctx.output(0).data<T>();

    pool_.spread(ctx.threads(), gradient, [&](int64_t row, int worker) {
      int64_t* places = places_.data(ctx, worker);
      locate_maxima(pool_, x, row, maxima_.data(ctx, worker), places);
      for (int64_t index = 0; index < row_length_; ++index) {
        if (places[index] != kNowhere) {
          gradient[places[index]] += upstream[(row * row_length_) + index];
        }
      }
    });
  }

 private:
  Pooling pool_;
  int64_t row_length_;
  WorkspaceBuffer<int64_t> places_;
  WorkspaceBuffer<T> maxima_;
};

void max_pool_dtype(DTypeContext& ctx) {
  ctx.set_output(0, ctx.input(0));
  ctx.set_output(1, DType::int64);
}

void differentiate_max_pool(GradientContext& ctx) {
  ctx.set_gradient(0,
                   ctx.call("max_pool_gradient", {ctx.upstream(), ctx.input(0)}, ctx.arguments()));
}

/// Picks from the places of the maxima. kNowhere counts from the end, where a zero is put.
void differentiate_max_pool_gradient(GradientContext& ctx) {
  const Value indices = ctx.add({.op = "max_pool",
                                 .inputs = {ctx.input(1)},
                                 .arguments = ctx.arguments(),
                                 .output_count = 2})[1];
  const Value flat = ctx.call("reshape", {ctx.upstream()}, {{"shape", {-1}}});
  const Value zero = ctx.call("zeros", {}, {{"shape", {1}}, {"dtype", flat.dtype()}});
  ctx.set_gradient(0, ctx.call("take", {ctx.call("concat", {flat, zero}), indices}));
}

}  // namespace

TENON_REGISTER(plugin) {
  OperatorBuilder& pool = plugin.op("max_pool", pool_shape, max_pool_dtype);
  pool.doc("Takes the greatest element of each window, and its row-major position in `x`.")
      .example("[[[1., 3., 2., 5., 4., 0.]]], kernel=[2], strides=[2]", "[[[3., 5., 4.]]]")
      .input("x", kNumbers)
      .output("pooled")
      .output("indices")
      .optional();
  add_pool_attributes(pool)
      .gradient(differentiate_max_pool, {"x"})
      .kernel<MaxPool>("cpu", {.dtypes = kMaxPoolDTypes})
      .decompose(compute_in_float32);

  OperatorBuilder& gradient = plugin.op("max_pool_gradient", pool_gradient_shape, promote_inputs);
  gradient.doc("Gives the gradient of `max_pool` for `x`, from the gradient of its output.")
      .example("[[[1., 10.]]], [[[1., 3., 2.]]], kernel=[2]", "[[[0., 11., 0.]]]")
      .input("upstream", kFloats)
      .input("x", kFloats)
      .output("gradient");
  add_pool_attributes(gradient)
      .gradient(differentiate_max_pool_gradient, {"x"})
      .kernel<MaxPoolGradient<float>>("cpu", {.dtypes = DType::float32})
      .kernel<MaxPoolGradient<double>>("cpu", {.dtypes = DType::float64})
      .decompose(compute_in_float32);
}

}  // namespace tenon::nn
