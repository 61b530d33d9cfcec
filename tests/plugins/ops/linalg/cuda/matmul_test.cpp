#include <cmath>
#include <limits>
#include <utility>

#include "epilogue_source.hpp"
#include "jit/compiler.hpp"
#include "plugins/support/cublas/agreement.hpp"
#include "tiled_product_source.hpp"

namespace tenon::test {
namespace {

TEST(ProductSources, CompileWithoutAGpu) {
  const cuda::KernelSource tiles{
      cuda::sources::tiled_product,
      {"multiply_tiles<Float16,Walk<int,2,1>>", "multiply_tiles<int8_t,Walk<int64_t,2,6>>"}};
  const cuda::KernelSource epilogues{
      cuda::sources::epilogue,
      {"finish<BFloat16,8,2>", "finish<float,4,3>", "finish<double,1,0>", "finish<uint8_t,16,1>"}};

  EXPECT_EQ(cuda::compile(tiles, 90).symbols.size(), 2);
  EXPECT_EQ(cuda::compile(epilogues, 90).symbols.size(), 4);
}

TEST_AGAINST_CPU(GpuProduct);

TEST_P(GpuProduct, TakesVectorsMatricesAndBatches) {
  const std::vector<std::pair<Shape, Shape>> cases = {{{7}, {7}},
                                                      {{7}, {7, 5}},
                                                      {{3, 7}, {7}},
                                                      {{33, 17}, {17, 9}},
                                                      {{128, 96}, {96, 256}},
                                                      {{2, 3, 5, 8}, {8, 16}},
                                                      {{5, 8}, {3, 8, 16}},
                                                      {{4, 16, 8}, {4, 8, 24}},
                                                      {{2, 1, 70, 6}, {3, 6, 67}},
                                                      {{3, 0}, {0, 4}},
                                                      {{0, 3}, {3, 4}}};
  for (const auto& [left, right] : cases) {
    expect_agreement(calling("matmul"), {random(left), random(right, 0.25)});
  }
}

TEST_P(GpuProduct, TakesTransposedAndMisalignedViews) {
  const auto through = [](const std::string& op, const Attributes& attributes) -> Program {
    return [=](const Tensors& in) {
      return calling("matmul")(
          {strict().call(op, {in[0]}, attributes), strict().call(op, {in[1]}, attributes)});
    };
  };
  expect_agreement(through("transpose", {}), {random({24, 40}), random({16, 24}, 0.25)});
  expect_agreement(through("transpose", {{"axes", {0, 2, 1, 3}}}),
                   {random({2, 8, 3, 8}), random({2, 8, 3, 16}, 0.25)});
  expect_agreement(through("slice", {{"starts", {1, 1}}, {"stops", {17, 17}}}),
                   {random({24, 24}), random({24, 24}, 0.25)});
}

TEST_P(GpuProduct, AppliesEveryEpilogue) {
  for (const char* activation : {"none", "relu", "gelu", "gelu_tanh"}) {
    SCOPED_TRACE(activation);
    const Program linear = calling("linear", {{"activation", activation}});
    for (const int64_t columns : {13, 192}) {
      const Tensor x = random({2, 64, 64});
      const Tensor weight = random({64, columns}, 0.25);
      const Tensor residual = random({2, 64, columns});
      expect_agreement(linear, {x, weight});
      expect_agreement(linear, {x, weight, random({columns})});
      expect_agreement(linear, {x, weight, Tensor(), residual});
      expect_agreement(linear, {x, weight, random({columns}), residual});
    }
  }
}

TEST_P(GpuProduct, KeepsANanThroughRelu) {
  for (const int64_t size : {3, 128}) {
    std::vector<double> elements(size * size, 0.25);
    elements[1] = std::numeric_limits<double>::quiet_NaN();
    expect_agreement(calling("linear", {{"activation", "relu"}}),
                     {given({size, size}, elements), random({size, size}, 0.25), random({size})});
  }
}

class GpuArithmetic : public AgreesWithCpu {};

TEST_F(GpuArithmetic, WrapsIntegerProducts) {
  const Tensor left = moved(tensor(DType::int8, {2, 2}, {100, 2, -3, 4}), gpu());
  const Tensor right = moved(tensor(DType::int8, {2, 1}, {3, 5}), gpu());
  EXPECT_THAT(strict().call("matmul", {left, right}).to_doubles(),
              testing::ElementsAre(310 - 256, 11));
}

TEST_F(GpuArithmetic, UsesTf32OnlyWhenAsked) {
  // This needs 12 bits of mantissa, and TF32 has 10.
  constexpr double kFine = 1 + (1.0 / 4096);
  constexpr int64_t kSize = 512;

  const auto first_element = [](const char* tf32) {
    const Runtime owner({.plugin_options = {{"cuda.tf32", tf32}}});
    const auto filled = [&](double value) {
      return moved(floats({kSize, kSize}, std::vector(kSize * kSize, value)), gpu(owner));
    };
    return owner.call("matmul", {filled(kFine), filled(1)}).to_doubles()[0];
  };
  EXPECT_EQ(first_element("false"), kSize * kFine);
  EXPECT_EQ(first_element("true"), kSize);
  EXPECT_THAT([&] { first_element("maybe"); }, Rejects("cuda.tf32 must be true or false"));
}

}  // namespace
}  // namespace tenon::test
