#include <utility>

#include "cases.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

TEST_EVERY_MODE(Recurrent);

struct Layer {
  const char* op;
  int64_t gates;
  Attributes attributes = {};
};

/// Three steps of one sequence, through a layer of one cell.
Tensors tiny_layer(int64_t gates, DType dtype) {
  const auto rows = [&](const Shape& shape, Numbers numbers) {
    numbers.resize(gates);
    return tensor(dtype, shape, numbers);
  };
  return {tensor(dtype, {3, 1, 1}, {1, -2, 0.5}), rows({gates, 1}, {0.5, -1, 2, 0.25}),
          rows({gates, 1}, {1, 0.5, -0.5, -2}), rows({gates}, {0.1, 0.2, 0.3, 0.4}),
          rows({gates}, {-0.3, 0, 0.6, -0.1})};
}

TEST_P(Recurrent, GivesWhatPyTorchGives) {
  for (const auto& [dtype, tolerance] :
       {std::pair{DType::float32, 1e-6}, {DType::float64, 1e-6}, {DType::float16, 1e-3}}) {
    const auto history = [&](const Numbers& numbers) {
      return IsTensor(tensor(dtype, {3, 1, 1}, numbers), tolerance);
    };
    EXPECT_THAT(call("rnn", tiny_layer(1, dtype)), history({0.2913126, -0.7205016, -0.5853097}));
    EXPECT_THAT(call("gru", tiny_layer(3, dtype)), history({0.6830474, 0.5602965, 0.7350925}));
    EXPECT_THAT(call("lstm", tiny_layer(4, dtype)), history({0.3272614, 0.0669146, 0.3087226}));
  }
}

/// The kernels take float32, so float64 goes through the decomposition.
TEST_P(Recurrent, KernelsAgreeWithTheDecompositionOnWideLayers) {
  constexpr int64_t kSize = 37;
  for (const Layer& layer : {Layer{"rnn", 1, {{"activations", "relu"}}},
                             {"rnn", 1, {{"reverse", true}}},
                             {"gru", 3, {{"reverse", true}}},
                             {"gru", 3, {{"gates", "zrn"}, {"reset_first", true}}},
                             {"lstm", 4},
                             {"lstm", 4, {{"gates", "iofg"}, {"reverse", true}}}}) {
    const auto results = [&](DType dtype) {
      const int64_t rows = layer.gates * kSize;
      const auto some = [&](const Shape& shape, unsigned seed) {
        return op("cast", {op("multiply", {noise(shape, seed), scalar(0.3F)})}, {{"dtype", dtype}});
      };
      return call_all(layer.op,
                      {some({4, 3, 5}, 1), some({rows, 5}, 2), some({rows, kSize}, 3),
                       some({rows}, 4), some({rows}, 5), list({4, 0, 2}), some({3, kSize}, 6)},
                      layer.attributes);
    };

    const Tensors actual = results(DType::float32);
    const Tensors expected = results(DType::float64);
    for (size_t output = 0; output < expected.size(); ++output) {
      EXPECT_THAT(actual[output],
                  IsTensor(op("cast", {expected[output]}, {{"dtype", DType::float32}}), 1e-5))
          << layer.op << ", output " << output;
    }
  }
}

TEST_P(Recurrent, NoStepsLeaveTheStateAsItWas) {
  const Tensor weight = floats({1, 1}, {1});
  const Tensor bias = floats({1}, {1});
  const Tensor state = floats({1, 1}, {7});
  EXPECT_THAT(call_all("rnn", {counting({0, 1, 1}), weight, weight, bias, bias, list({0}), state}),
              ElementsAre(IsTensor(counting({0, 1, 1})), IsTensor(state)));
}

TEST_P(Recurrent, RefusesALengthThatTheSequenceDoesNotHave) {
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const int64_t length : {-1, 4}) {
      Tensors inputs = tiny_layer(4, dtype);
      inputs.push_back(list({length}));
      EXPECT_THAT([&] { call("lstm", inputs); }, Rejects("out of range"));
    }
  }
}

TEST(RecurrentPlan, IsOneStepForAnyLength) {
  Tensors inputs = tiny_layer(4, DType::float32);
  inputs[0] = noise({300, 2, 1});
  expect_steps([](const Tensors& given) { return Tensors{op("lstm", given)}; }, inputs, {"lstm"});
}

}  // namespace
}  // namespace tenon::test
