#include "cases/case.hpp"

#include <random>

#include "support/folders.hpp"

namespace tenon::test {
namespace {

Tensor viewed(const Tensor& x, Case::View view) {
  switch (view) {
    case Case::View::transposed:
      return run_op("transpose", {x});
    case Case::View::reversed:
      return run_op("slice", {x},
                    {{"starts", {-1}}, {"stops", {INT64_MIN}}, {"axes", {-1}}, {"steps", {-1}}});
    case Case::View::misaligned:
      return run_op("slice", {x}, {{"starts", {1}}, {"stops", {-15}}, {"axes", {-1}}});
    default:
      return x;
  }
}

}  // namespace

Tensors Case::run(const Device& device) const {
  Tensors placed;
  for (const Tensor& input : inputs) {
    const Tensor there = input ? input.to(device) : input;
    placed.push_back(placed.empty() ? viewed(there, view) : there);
  }
  return strict_runtime().op(op)(placed, attributes, {.device = device});
}

std::string Case::description() const {
  std::string text = op;
  for (const Tensor& input : inputs) {
    text += input ? " " + to_string(input.shape()) : " none";
  }
  for (const Attribute& attribute : attributes) {
    text += " " + attribute.name() + "=" + to_string(attribute);
  }
  return text + " in view " + std::to_string(static_cast<int>(view));
}

const Runtime& strict_runtime() {
  static const Runtime shared = [] {
    const Runtime made({.strict_placement = true,
                        .plugin_options = {{"cuda.cache", build_folder() / "tests/kernels"},
                                           {"cuda.capture", "true"}}});
    made.load(test_plugin("cuda_third_party"));
    return made;
  }();
  return shared;
}

Tensor sample(const Shape& shape, DType dtype, unsigned seed) {
  const Tensor whole = Tensor::empty(strict_runtime(), DType::int32, shape);
  auto* elements = static_cast<int32_t*>(whole.mutable_data());
  std::minstd_rand generator(seed + 1);
  for (int64_t index = 0, count = shape.count(); index < count; ++index) {
    elements[index] = static_cast<int32_t>(generator() % 65) - 32;
  }

  const Tensor zero = strict_runtime().tensor(0);
  if (dtype == DType::boolean) {
    return run_op("less", {whole, zero});
  }
  const Tensor numbers =
      sdk::kFloats.contains(dtype) ? run_op("divide", {whole, strict_runtime().tensor(8)}) : whole;
  return run_op("cast", {numbers}, {{"dtype", dtype}});
}

Tensor run_op(const std::string& op, const Tensors& inputs, const Attributes& attributes) {
  return strict_runtime().call(op, inputs, attributes);
}

Tensors mixed_program(const Tensors& inputs) {
  const Tensor rows = run_op("take", {inputs[0], inputs[1]});
  const Tensor centred =
      run_op("subtract", {rows, run_op("max", {rows}, {{"axes", {-1}}, {"keepdims", true}})});
  const Tensor gated = run_op("abs", {run_op("acme.leaky", {centred}, {{"slope", 0.25}})});
  const Tensor joined = run_op("concat", {gated, rows}, {{"axis", -1}});
  const Tensor totals = run_op("cumsum", {run_op("transpose", {joined})}, {{"axis", 1}});
  return {run_op("sum", {totals}, {{"axes", {0}}}), run_op("argsort", {joined})};
}

}  // namespace tenon::test
