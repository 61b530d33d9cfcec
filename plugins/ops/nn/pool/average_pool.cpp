#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <tenon/plugin.hpp>

#include "pool.hpp"
#include "window/adjoint.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;

constexpr DTypeSet kAveragePoolDTypes = DType::float32 | DType::float64;

/// How many taps of each window count. Those that `ceil_mode` lets overhang the padding never do.
class TapCounter {
 public:
  explicit TapCounter(const Attributes& call) : counts_padding_(call.attr<bool>("count_padding")) {}

  [[nodiscard]] double along(const WindowAxis& axis, int64_t window) const {
    const Taps taps = axis.taps(window);
    return static_cast<double>(
        counts_padding_ ? axis.taps_within(axis.input + axis.after - taps.origin) : taps.count());
  }

  /// The product over all but the last axis, which the windows of one row share.
  [[nodiscard]] double across(const Window& window, int64_t row) const {
    double count = 1;
    for (auto axis = window.axes.rbegin() + 1; axis != window.axes.rend(); ++axis) {
      count *= along(*axis, row % axis->output);
      row /= axis->output;
    }
    return count;
  }

 private:
  bool counts_padding_;
};

template <typename T>
void absorb_sums(const Fold<T>& fold) {
  if constexpr (requires { fold_sums(fold); }) {
    if (fold.length > 1) {
      fold_sums(fold);
      return;
    }
  }
  fold_with(fold, std::plus());
}

class AveragePool {
 public:
  explicit AveragePool(PrepareContext& ctx)
      : pool_(ctx, ctx.input(0).shape(), ctx.output(0).shape()), counter_(ctx) {
    pool_.prepare_fold(ctx);
  }

  void run(KernelContext& ctx) const {
    const WindowAxis width = pool_.window.width();
    visit_dtype<kAveragePoolDTypes>(ctx.input_dtype(0), [&]<typename T>() {
      const T* x = ctx.input(0).data<T>();
      pool_.fold<T>(ctx, 0, absorb_sums<T>, [&](int64_t row, T* means) {
        const double rows = counter_.across(pool_.window, row);
        for (int64_t column = 0; column < width.output; ++column) {
          const auto count = static_cast<T>(rows * counter_.along(width, column));
          for (int64_t lane = 0; lane < pool_.lanes; ++lane) {
            means[(column * pool_.lanes) + lane] /= count;
          }
        }
        mend_row(x, row, means);
      });
    });
  }

 private:
  /// The rounding errors of more additions in turn than this would show.
  static constexpr int64_t kLongestSum = 256;

  /// Adds a window up again, in more digits, if it is long or its sum may have overflowed.
  template <typename T>
  void mend_row(const T* x, int64_t row, T* means) const {
    const WindowAxis width = pool_.window.width();
    const int64_t length = width.output * pool_.lanes;
    const bool is_long = width.size + (pool_.window.tap_count / width.size) > kLongestSum;
    const auto is_doubtful = [&](T mean) {
      return is_long || !(std::abs(mean) <= std::numeric_limits<T>::max());
    };
    if (std::count_if(means, means + length, is_doubtful) == 0) {
      return;
    }

    const double rows = counter_.across(pool_.window, row);
    for (int64_t place = 0; place < length; ++place) {
      if (!is_doubtful(means[place])) {
        continue;
      }
      const int64_t column = place / pool_.lanes;
      const Taps taps = width.taps(column);
      long double sum = 0;
      pool_.window.for_each_row(row, [&](int64_t input_row, int64_t) {
        const T* line = x + (input_row * pool_.line_length()) + (place % pool_.lanes);
        for (int64_t tap = taps.first; tap < taps.last; ++tap) {
          sum += line[taps.position(tap) * pool_.lanes];
        }
      });
      means[place] = static_cast<T>(sum / (rows * counter_.along(width, column)));
    }
  }

  Pooling pool_;
  TapCounter counter_;
};

template <typename T>
void spread_averages(KernelContext& ctx) {
  const Pooling pool(ctx, ctx.output(0).shape(), ctx.input(0).shape());
  const TapCounter counter(ctx);
  const WindowAxis width = pool.window.width();
  const T* upstream = ctx.input(0).data<T>();
  T* gradient = ctx.output(0).data<T>();

  pool.spread(ctx.threads(), gradient, [&](int64_t row, int) {
    const double rows = counter.across(pool.window, row);
    pool.window.for_each_row(row, [&](int64_t input_row, int64_t) {
      for (int64_t column = 0; column < width.output; ++column) {
        const auto count = static_cast<T>(rows * counter.along(width, column));
        const T* source = upstream + pool.output_place(row, column);
        const Taps taps = width.taps(column);
        for (int64_t tap = taps.first; tap < taps.last; ++tap) {
          T* target = gradient + (((input_row * width.input) + taps.position(tap)) * pool.lanes);
          for (int64_t lane = 0; lane < pool.lanes; ++lane) {
            target[lane] += source[lane] / count;
          }
        }
      }
    });
  });
}

void differentiate_average_pool(GradientContext& ctx) {
  ctx.set_gradient(
      0, ctx.call("average_pool_gradient", {ctx.upstream(), ctx.input(0)}, ctx.arguments()));
}

void differentiate_average_pool_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.call("average_pool", {ctx.upstream()}, ctx.arguments()));
}

}  // namespace

TENON_REGISTER(plugin) {
  OperatorBuilder& pool = plugin.op("average_pool", pool_shape, same_dtype);
  pool.doc("Takes the mean of each window over the spatial axes.")
      .example("[[[1., 3., 2., 6.]]], kernel=[2], pads=[1, 0]", "[[[1., 2., 2.5, 4.]]]")
      .input("x", kFloats)
      .output("pooled");
  add_pool_attributes(pool)
      .attr("count_padding", false)
      .gradient(differentiate_average_pool)
      .kernel<AveragePool>("cpu", {.dtypes = kAveragePoolDTypes})
      .decompose(compute_in_float32);

  OperatorBuilder& gradient =
      plugin.op("average_pool_gradient", pool_gradient_shape, adjoint_dtype);
  gradient.doc("Gives the gradient of `average_pool` for `x`, from the gradient of its output.")
      .example("[[[2., 6.]]], [[[0., 0., 0.]]], kernel=[2]", "[[[1., 4., 3.]]]")
      .input("upstream", kFloats)
      .shape_input("x", kFloats)
      .output("gradient");
  add_pool_attributes(gradient)
      .attr("count_padding", false)
      .gradient(differentiate_average_pool_gradient)
      .kernel("cpu", spread_averages<float>, {.dtypes = DType::float32})
      .kernel("cpu", spread_averages<double>, {.dtypes = DType::float64})
      .decompose(compute_adjoint_in_float32);
}

}  // namespace tenon::nn
