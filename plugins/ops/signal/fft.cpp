#include <algorithm>
#include <cmath>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <vector>

#include "fourier.hpp"

namespace tenon::spectral {
namespace {

using namespace sdk;

constexpr int kLength = 1;
constexpr int kAxis = 2;
constexpr int64_t kDefaultAxis = -2;
constexpr DTypeSet kKernelDTypes = DType::float32 | DType::float64;

/// Which half of a spectrum is left out, because it mirrors the other.
struct Sides {
  explicit Sides(const Attributes& attributes)
      : is_inverse(attributes.attr<bool>("inverse")),
        has_half_input(is_inverse && attributes.attr<bool>("onesided")),
        has_half_output(!is_inverse && attributes.attr<bool>("onesided")) {}

  [[nodiscard]] Dim natural_length(Dim size) const {
    return has_half_input ? 2 * (size - 1) : size;
  }

  bool is_inverse;
  bool has_half_input;
  bool has_half_output;
};

Dim only_element(ShapeContext& ctx, int input, Dim if_absent) {
  if (!ctx.has_input(input)) {
    return if_absent;
  }
  const Dims elements = ctx.integers(input);
  require(elements.size() == 1, "'length' and 'axis' must have one element each");
  return elements[0];
}

void fft_shape(ShapeContext& ctx) {
  const Sides sides(ctx);
  const Shape x = ctx.input(0);
  require(x.rank() >= 2 && !surely_less(x.back(), 1) && !surely_less(2, x.back()),
          "the last axis of 'x' must hold a real part, and perhaps an imaginary one");
  ctx.set_output(0, Shape::filled(x.rank(), Dim::unknown()));

  const int64_t axis = normalize_axis(only_element(ctx, kAxis, kDefaultAxis).value(), x.rank());
  require(axis < x.rank() - 1, "'axis' cannot be the last one");

  const Dim length = only_element(ctx, kLength, sides.natural_length(x[axis]));
  require(!surely_less(length, 1), "the transform's length must be at least 1, but is ", length);
  ctx.set_output(0, x.with_size(axis, sides.has_half_output ? floor_divide(length, 2) + 1 : length)
                        .with_size(-1, sides.has_half_input ? 1 : 2));
}

/// Works in double precision. An inverse transform is a forward one between two conjugations.
class FftKernel {
 public:
  explicit FftKernel(PrepareContext& ctx)
      : sides_(ctx),
        axis_(normalize_axis(ctx.has_input(kAxis) ? ctx.integers(kAxis)[0] : kDefaultAxis,
                             ctx.input(0).rank())),
        length_(ctx.has_input(kLength) ? ctx.integers(kLength)[0]
                                       : sides_.natural_length(ctx.input(0).size(axis_)).value()),
        plan_(length_, ctx.threads()),
        buffers_(ctx, plan_.buffer_size(), ctx.threads().count()) {}

  void run(KernelContext& ctx) const {
    const TensorView x = ctx.input(0);
    const TensorView y = ctx.output(0);
    const int64_t inner = x.count(axis_ + 1, x.rank() - 1);
    const int64_t size = plan_.buffer_size();
    const auto start_of = [&](const TensorView& tensor, int64_t signal) {
      return ((signal / inner * tensor.size(axis_) * inner) + (signal % inner)) * tensor.size(-1);
    };

    const auto transform = [&](int64_t begin, int64_t end, int worker) {
      const std::span buffer(buffers_.data(ctx, worker), size);
      for (int64_t signal = begin; signal < end; ++signal) {
        visit_dtype<kKernelDTypes>(x.dtype(), [&]<typename T>() {
          load(x.data<T>() + start_of(x, signal), x.size(axis_), x.size(-1), inner, buffer,
               ctx.threads());
          const double scale = shrink_if_huge(buffer.first(length_));
          plan_.transform(buffer, ctx.threads());
          store(buffer, scale, y.size(axis_), y.size(-1), inner, y.data<T>() + start_of(y, signal),
                ctx.threads());
        });
      }
    };
    ctx.threads().parallel_for(x.count(0, axis_) * inner, grain_for(kWorkPerNumber * size),
                               transform);
  }

 private:
  static constexpr int64_t kWorkPerNumber = 32;

  /// Scales a signal down if its partial sums might overflow, and returns what undoes that.
  static double shrink_if_huge(std::span<Complex> signal) {
    constexpr double kHuge = 0x1p900;
    constexpr double kScale = 0x1p124;
    const auto is_huge = [](Complex x) { return std::abs(x.real()) + std::abs(x.imag()) > kHuge; };
    if (std::ranges::none_of(signal, is_huge)) {
      return 1;
    }
    for (Complex& number : signal) {
      number /= kScale;
    }
    return kScale;
  }

  /// Cuts the signal to the transform's length or pads it with zeros, and mirrors half a spectrum.
  template <typename T>
  void load(const T* signal, int64_t count, int64_t parts, int64_t inner, std::span<Complex> buffer,
            Threads threads) const {
    const int64_t given = std::min(count, sides_.has_half_input ? (length_ / 2) + 1 : length_);
    for (int64_t index = given; index < length_; ++index) {
      heed_cancellation(index, threads);
      buffer[index] = 0;
    }
    for (int64_t index = 0; index < given; ++index) {
      heed_cancellation(index, threads);
      const T* number = signal + (index * inner * parts);
      const Complex value(number[0], parts == 2 ? number[1] : 0);
      buffer[index] = sides_.is_inverse ? std::conj(value) : value;
      if (sides_.has_half_input && index > 0) {
        buffer[length_ - index] = value;
      }
    }
  }

  template <typename T>
  void store(std::span<const Complex> buffer, double scale, int64_t count, int64_t parts,
             int64_t inner, T* signal, Threads threads) const {
    for (int64_t index = 0; index < count; ++index) {
      heed_cancellation(index, threads);
      const Complex value = sides_.is_inverse
                                ? std::conj(buffer[index]) / static_cast<double>(length_)
                                : buffer[index];
      T* number = signal + (index * inner * parts);
      number[0] = static_cast<T>(value.real() * scale);
      if (parts == 2) {
        number[1] = static_cast<T>(value.imag() * scale);
      }
    }
  }

  Sides sides_;
  int64_t axis_;
  int64_t length_;
  FourierPlan plan_;
  WorkspaceBuffer<Complex> buffers_;
};

/// The transform is linear, and its adjoint is the opposite one, scaled.
void fft_gradient(GradientContext& ctx) {
  const Sides sides(ctx);
  const Shape x = ctx.input(0).shape();
  const int64_t axis =
      normalize_axis(ctx.input(kAxis) ? ctx.input(kAxis).integers()[0] : kDefaultAxis, x.rank());
  const int64_t size = x[axis].value();
  const int64_t length =
      ctx.input(kLength) ? ctx.input(kLength).integers()[0] : sides.natural_length(x[axis]).value();
  const Value turned = ctx.call("fft", {ctx.upstream()},
                                {{"length", length},
                                 {"axis", axis},
                                 {"inverse", !sides.is_inverse},
                                 {"onesided", sides.has_half_input}});

  // In half a spectrum, each frequency that has a mirror image counts twice.
  const int64_t count = sides.has_half_input ? (length / 2) + 1 : length;
  std::vector<double> weights(
      count, sides.is_inverse ? 1 / static_cast<double>(length) : static_cast<double>(length));
  for (int64_t frequency = 1; sides.has_half_input && 2 * frequency < length; ++frequency) {
    weights[frequency] *= 2;
  }
  const Extents column = Shape::filled(x.rank(), 1).with_size(axis, count).extents();
  const Value scale = ctx.call("cast", {ctx.constant(DType::float64, column, weights.data())},
                               {{"dtype", turned.dtype()}});

  std::vector<int64_t> widths(2 * x.rank());
  widths[x.rank() + axis] = std::max<int64_t>(size - count, 0);
  const Value padded = ctx.call("pad", {turned * scale, ctx.integers(widths)});
  ctx.set_gradient(
      0, ctx.call("slice", {padded},
                  {{"starts", {0, 0}}, {"stops", {size, x.back().value()}}, {"axes", {axis, -1}}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("fft", fft_shape, same_dtype)
      .doc(
          "Computes the discrete Fourier transform along an axis, by default -2, of numbers whose "
          "last axis holds a real part and perhaps an imaginary one.")
      .example("[[1.], [2.], [4.]]", "[[7., 0.], [-2., 1.7320508], [-2., -1.7320508]]")
      .input("x", kFloats)
      .contents_input("length")
      .optional()
      .contents_input("axis")
      .optional()
      .output("spectrum")
      .attr("inverse", false)
      .attr("onesided", false)
      .gradient(fft_gradient, {"length", "axis"})
      .decompose(compute_in_float32)
      .kernel<FftKernel>("cpu", {.dtypes = kKernelDTypes});
}

}  // namespace tenon::spectral
