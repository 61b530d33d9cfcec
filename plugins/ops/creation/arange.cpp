#include <array>
#include <cmath>
#include <cstdint>
#include <tenon/plugin.hpp>
#include <type_traits>

namespace tenon::creation {
namespace {

using namespace sdk;

constexpr int kStart = 0;
constexpr int kStop = 1;
constexpr int kStep = 2;

constexpr const char* kZeroStep = "'step' cannot be 0";
constexpr const char* kTooLong = "the range has more elements than fit in 64 bits";

int64_t real_length(double start, double stop, double step) {
  require(step != 0, kZeroStep);
  require(std::isfinite(start) && std::isfinite(stop) && std::isfinite(step),
          "'start', 'stop' and 'step' must be finite");

  const double length = std::ceil((stop - start) / step);
  require(length < 0x1p63, kTooLong);
  return length > 0 ? static_cast<int64_t>(length) : 0;
}

/// Distances are unsigned, since the ends may be further apart than an int64_t can tell.
template <typename Integer>
int64_t integer_length(Integer start, Integer stop, Integer step) {
  const bool rises = step > 0;
  if (rises ? start >= stop : start <= stop) {
    return 0;
  }

  const uint64_t difference = static_cast<uint64_t>(stop) - static_cast<uint64_t>(start);
  const uint64_t distance = rises ? difference : -difference;
  const uint64_t stride = rises ? static_cast<uint64_t>(step) : -static_cast<uint64_t>(step);
  const uint64_t last = (distance - 1) / stride;
  require(last < INT64_MAX, kTooLong);
  return static_cast<int64_t>(last) + 1;
}

Dim symbolic_length(DType dtype, Dim start, Dim stop, Dim step) {
  require(!step.is(0), kZeroStep);
  if (start.is_known() && stop.is_known() && step.is_known()) {
    return dtype == DType::uint64 ? integer_length<uint64_t>(start.raw(), stop.raw(), step.raw())
                                  : integer_length(start.raw(), stop.raw(), step.raw());
  }
  if (!step.is_known() ||
      (dtype == DType::uint64 && bounds_of(min(start, min(stop, step))).lowest < 0)) {
    return Dim::unknown();
  }
  return max(ceil_divide(stop - start, step), 0);
}

void state_elements(ShapeContext& ctx, Dim start, Dim step, int64_t length) {
  std::array<Dim, TENON_MAX_TRACKED_ELEMENTS> elements;
  for (int64_t index = 0; index < length; ++index) {
    if (!start.is_known()) {
      elements[index] = index == 0 ? start : elements[index - 1] + step;
      continue;
    }
    const Dim element = static_cast<int64_t>(static_cast<uint64_t>(start.raw()) +
                                             (index * static_cast<uint64_t>(step.raw())));
    elements[index] = element.is_known() ? element : Dim::unknown();
  }
  ctx.set_contents(0, Dims(elements).first(length));
}

void arange_shape(ShapeContext& ctx) {
  ctx.set_output(0, {Dim::unknown()});
  for (const int input : {kStart, kStop, kStep}) {
    ctx.unify_input(input, Shape{}, "'start', 'stop' and 'step' must have rank 0");
  }

  const DType dtype = ctx.input_dtype(kStart);
  if (kFloats.contains(dtype)) {
    const int64_t length =
        real_length(ctx.reals(kStart)[0], ctx.reals(kStop)[0], ctx.reals(kStep)[0]);
    ctx.set_output(0, {length});
    return;
  }

  const Dim start = ctx.integers(kStart)[0];
  const Dim step = ctx.integers(kStep)[0];
  const Dim length = symbolic_length(dtype, start, ctx.integers(kStop)[0], step);
  ctx.set_output(0, {length});
  if (ctx.tracks_contents() && length.is_known() && length.value() <= TENON_MAX_TRACKED_ELEMENTS) {
    state_elements(ctx, start, step, length.value());
  }
}

/// `stop` only decides how many elements there are.
void arange_gradient(GradientContext& ctx) {
  ctx.set_gradient(kStart, ctx.call("sum", {ctx.upstream()}));
  if (ctx.wants(kStep)) {
    const Value count = ctx.call("prod", {ctx.call("shape", {ctx.upstream()})});
    const Value places =
        ctx.call("arange", {ctx.scalar(0, DType::int64), count, ctx.scalar(1, DType::int64)});
    ctx.set_gradient(kStep, ctx.call("sum", {ctx.upstream() * places}));
  }
}

/// Each element is computed from its index, so that rounding errors do not add up.
void arange_cpu(KernelContext& ctx) {
  const TensorView range = ctx.output(0);
  const DType dtype =
      kFloats.contains(range.dtype()) ? range.dtype() : storage_dtype(range.dtype());
  visit_dtype<kFloats | kUnsigned>(dtype, [&]<typename T>() {
    using Number = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    const auto start = static_cast<Number>(static_cast<Widened<T>>(*ctx.input(kStart).data<T>()));
    const auto step = static_cast<Number>(static_cast<Widened<T>>(*ctx.input(kStep).data<T>()));

    ctx.threads().parallel_for(range.count(), kParallelGrain, [&](int64_t begin, int64_t end) {
      T* elements = range.data<T>();
      for (int64_t index = begin; index < end; ++index) {
        elements[index] = to_element<T>(start + (static_cast<Number>(index) * step));
      }
    });
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("arange", arange_shape, promote_inputs)
      .doc("Makes the vector start, start + step and so on, up to but not including stop.")
      .contents_input("start", kNumbers)
      .contents_input("stop", kNumbers)
      .contents_input("step", kNumbers)
      .output("range")
      .example("2, 9, 3", "[2, 5, 8]")
      .gradient(arange_gradient)
      .kernel("cpu", arange_cpu, {.dtypes = kNumbers});
}

}  // namespace tenon::creation
