// What the framework adds to a call, and how near memory-bound work comes to the machine's limits.
#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>
#include <tenon/ops/elementwise.hpp>
#include <tenon/tenon.hpp>
#include <vector>

namespace tenon {
namespace {

constexpr int64_t kMebi = int64_t{1} << 20;

const Runtime& runtime() {
  static const Runtime shared;
  return shared;
}

/// Elements from -4 to 4.
Tensor ramp(const Shape& shape) {
  Tensor result = Tensor::empty(runtime(), DType::float32, shape);
  auto* elements = static_cast<float*>(result.mutable_data());
  const int64_t count = result.count();
  for (int64_t index = 0; index < count; ++index) {
    elements[index] = static_cast<float>((index % 1001) - 500) / 125;
  }
  return result;
}

template <typename Work>
void repeat(benchmark::State& state, const Work& work) {
  benchmark::DoNotOptimize(work());
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(work());
  }
}

/// Times a compiled function of one input.
template <typename Program>
void repeat_compiled(benchmark::State& state, const Program& program, const Shape& shape,
                     const CompileOptions& options = {}) {
  GraphBuilder builder(runtime());
  builder.output("y", program(builder.input("x", DType::float32, shape)));
  const Function function = runtime().compile(builder.finish(), options);
  const std::array inputs = {ramp(shape)};
  repeat(state, [&] { return function.run(inputs); });
}

void eager_scalar_add(benchmark::State& state) {
  const Tensor x = runtime().tensor(1.0F);
  const Tensor y = runtime().tensor(2.0F);
  repeat(state, [&] { return x + y; });
}

void eager_add(benchmark::State& state) {
  const Tensor x = ramp(state.range(0));
  const Tensor y = ramp(state.range(0));
  repeat(state, [&] { return x + y; });
}

void eager_bias_add(benchmark::State& state) {
  const Tensor x = ramp({state.range(0), state.range(1)});
  const Tensor bias = ramp(state.range(1));
  repeat(state, [&] { return x + bias; });
}

/// The counter `node` is the time of one.
void tiny_unfused_nodes(benchmark::State& state) {
  constexpr int kNodes = 1000;
  const auto chain = [](const Tensor& x) {
    Tensor sum = x;
    for (int node = 0; node < kNodes; ++node) {
      sum = sum + x;
    }
    return sum;
  };
  repeat_compiled(state, chain, {1}, {.fuse = false});
  state.counters["node"] = {
      kNodes, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

/// Rewrites are off, so that this measures fusion and not a kernel for the pattern.
void gelu_as_eight_operators(benchmark::State& state) {
  const auto gelu = [](const Tensor& x) {
    const Tensor inner = 0.7978846F * (x + (0.044715F * ops::power(x, runtime().tensor(3.0F))));
    return (0.5F * x) * (1.0F + ops::tanh(inner));
  };
  repeat_compiled(state, gelu, {4 * kMebi}, {.rewrite = false});
}

void dense_copy(benchmark::State& state, const Shape& shape, const std::vector<int64_t>& strides) {
  const Tensor stored = ramp(shape);
  const Tensor view =
      Tensor::over(runtime(), DType::float32, shape, stored.mutable_data(), strides);
  repeat(state, [&] { return view.dense(); });
}

BENCHMARK(eager_scalar_add);
BENCHMARK(eager_add)->Arg(256)->Arg(16384)->Arg(65536)->Arg(16 * kMebi)->UseRealTime();
BENCHMARK(eager_bias_add)->Args({2, 4})->Args({16, 384})->Args({128, 1536})->UseRealTime();
BENCHMARK(tiny_unfused_nodes);
BENCHMARK(gelu_as_eight_operators)->UseRealTime();
BENCHMARK_CAPTURE(dense_copy, transpose, {4096, 4096}, {1, 4096})->UseRealTime();
BENCHMARK_CAPTURE(dense_copy, heads_first, {12, 128, 64}, {64, 768, 1})->UseRealTime();
BENCHMARK_CAPTURE(dense_copy, channels_last, {3136, 64}, {1, 3136})->UseRealTime();
BENCHMARK_CAPTURE(dense_copy, image_channels_last, {50176, 3}, {1, 50176})->UseRealTime();

}  // namespace
}  // namespace tenon
