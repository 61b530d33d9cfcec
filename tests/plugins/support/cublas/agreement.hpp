#pragma once

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <string>

#include "support/modes.hpp"

namespace tenon::test {

/// The base of tests that compare the GPU, in each floating-point dtype, with the CPU in float64.
/// Nothing may fall back to the CPU. They are skipped where there is no GPU.
class AgreesWithCpu : public testing::TestWithParam<DType> {
 protected:
  static const Runtime& strict() {
    static const Runtime shared({.strict_placement = true});
    return shared;
  }

  static Device gpu(const Runtime& owner = strict()) {
    const char* chosen = std::getenv("TENON_TEST_DEVICE");
    return owner.device(chosen != nullptr ? chosen : "cuda");
  }

  void SetUp() override {
    try {
      gpu();
    } catch (const Error& error) {
      GTEST_SKIP() << "no GPU: " << error.what();
    }
  }

  /// A dense tensor of any runtime, on a device.
  static Tensor moved(const Tensor& host, const Device& device = strict()) {
    return Tensor::copy_of(device, host.dtype(), host.shape(), host.data());
  }

  static Tensor given(const Shape& shape, const std::vector<double>& elements) {
    return moved(tensor(GetParam(), shape, elements));
  }

  /// Fresh elements, uniform from `-bound` to `bound`.
  Tensor random(const Shape& shape, double bound = 1) {
    std::vector<double> elements = noise(shape, ++seed_).to_doubles();
    for (double& element : elements) {
      element *= bound;
    }
    return given(shape, elements);
  }

  static Program calling(const std::string& op, const Attributes& attributes = {}) {
    return [=](const Tensors& inputs) { return Tensors{strict().call(op, inputs, attributes)}; };
  }

  /// Runs a program eagerly, compiled, and compiled with all inputs but the first as constants.
  static void expect_agreement(const Program& program, const Tensors& inputs) {
    const Tensors expected = program(each(inputs, widened));
    const auto expect = [&](const char* way, const Tensors& results) {
      ASSERT_EQ(results.size(), expected.size());
      for (size_t index = 0; index < results.size(); ++index) {
        EXPECT_EQ(results[index].device(), gpu());
        EXPECT_THAT(widened(results[index].to(strict())), IsTensor(expected[index], tolerance()))
            << way << ", with a first input of shape " << inputs[0].shape();
      }
    };

    const Program with_constants = [&](const Tensors& first) {
      Tensors all = inputs;
      all[0] = first[0];
      return program(all);
    };
    expect("eagerly", program(each(inputs, [](const Tensor& input) { return input.to(gpu()); })));
    expect("compiled", replay(program, inputs));
    expect("with constants", replay(with_constants, {inputs[0]}));
  }

 private:
  /// A few roundings of a result near 1.
  static double tolerance() {
    if (sdk::kHalves.contains(GetParam())) {
      return GetParam() == DType::float16 ? 3e-3 : 2.4e-2;
    }
    return GetParam() == DType::float32 ? 1e-5 : 1e-12;
  }

  static Tensor widened(const Tensor& narrow) {
    return sdk::kFloats.contains(narrow.dtype())
               ? strict().call("cast", {narrow}, {{"dtype", DType::float64}})
               : narrow;
  }

  static Tensors each(Tensors tensors, Tensor (*change)(const Tensor&)) {
    for (Tensor& item : tensors) {
      item = item ? change(item) : item;
    }
    return tensors;
  }

  /// The results of a compiled function's third run, which replays a CUDA graph if any does.
  static Tensors replay(const Program& program, Tensors inputs) {
    const Function function = strict().compile(trace(program, inputs), {.device = gpu()});
    std::erase_if(inputs, [](const Tensor& input) { return !input; });

    Tensors results;
    for (int run = 0; run < 3; ++run) {
      results = function.run(inputs);
    }
    return results;
  }

  unsigned seed_ = 0;
};

}  // namespace tenon::test

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a class.

/// Declares a suite of such tests.
#define TEST_AGAINST_CPU(Suite)                                                                  \
  class Suite : public ::tenon::test::AgreesWithCpu {};                                          \
  INSTANTIATE_TEST_SUITE_P(                                                                      \
      , Suite, testing::Values(DType::float16, DType::bfloat16, DType::float32, DType::float64), \
      testing::PrintToStringParamName())

// NOLINTEND(bugprone-macro-parentheses)
