// A gated activation: silu of the first half of each row, times the second half.
#include <cmath>
#include <vector>

#include "mistake.hpp"

using namespace tenon::sdk;

namespace {

void gate_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  require(x.rank() >= 1, "'x' needs an axis");
  const Dim half = floor_divide(x.at(-1), 2);
  ctx.unify(half * 2, x.at(-1), "a row has two halves");
  ctx.set_output(0, x.with_size(-1, half));
}

void gate_cpu(KernelContext& ctx) {
  static std::vector<float> shared(1 << 19);
  thread_local std::vector<float> own;

  const TensorView y = ctx.output(0);
  const int64_t count = y.count();
  const int64_t half = y.size(-1);
  const float* x = ctx.input(0).data<float>();
  own.resize(count);
  float* gates = makes("static_scratch") ? shared.data() : own.data();

  const bool is_unstable = makes("overflow");
  for (int64_t index = 0; index < count; ++index) {
    const float a = x[index + (index / half * half)];
    gates[index] = is_unstable ? a * std::exp(a) / (1 + std::exp(a)) : a / (1 + std::exp(-a));
  }
  for (int64_t index = 0; index < count; ++index) {
    y.data<float>()[index] = gates[index] * x[index + (index / half * half) + half];
  }
}

void gate_decompose(DecomposeContext& ctx) {
  const Values halves = ctx.add({.op = "split",
                                 .inputs = {ctx.input(0)},
                                 .arguments = {{"count", 2}, {"axis", -1}},
                                 .output_count = makes("decomposition_outputs") ? 3 : 2});
  const Value gate = ctx.call(makes("decomposition_name") ? "sigmod" : "sigmoid", {halves[0]});
  ctx.set_output(0, makes("decomposition_inputs")
                        ? ctx.call("multiply", {halves[0], gate, halves[1]})
                        : halves[0] * gate * halves[1]);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("authored.gate", gate_shape, same_dtype)
      .example("[[1., 0., 2., 5.]]", "[[1.4621, 0.]]")
      .input("x", DType::float32 | DType::float16)
      .output("y")
      .decompose(gate_decompose)
      .kernel("cpu", gate_cpu, {.dtypes = DType::float32});
}
