// The code of docs/training.md, with the results that the page states.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iostream>
#include <tenon/ops.hpp>
#include <tenon/tenon.hpp>
#include <tenon/train.hpp>
#include <vector>

namespace tenon {
namespace {

class TrainingPage : public testing::Test {
 protected:
  const Runtime runtime;
};

TEST_F(TrainingPage, BackwardWeighsEachElementByTheHead) {
  const Tensor a = runtime.tensor(3.0F);
  const Tensor b = runtime.tensor(4.0F);
  attach_grad(a);                    // each backward writes its gradient
  attach_grad(b, GradRequest::add);  // each backward adds to it, until zero_grad(b)

  Tensor pair;
  {
    const Recording recording;
    pair = ops::stack({a * a, b});
  }
  backward(pair, runtime.tensor({1.0F, 10.0F}));  // the head gradient is optional
  const Tensor slope = grad(a);                   // 6, of rank 0

  EXPECT_EQ(slope.rank(), 0);
  EXPECT_EQ(slope.item<float>(), 6);
  EXPECT_EQ(grad(b).item<float>(), 10);
}

TEST_F(TrainingPage, GradientsHaveGradients) {
  const Tensor a = runtime.tensor(3.0F);
  attach_grad(a);

  const Recording recording;
  const Tensor slope = gradients({a * a * a}, {a}, {.record = true})[0];  // 27
  const Tensor curvature = gradients({slope}, {a})[0];                    // 18

  EXPECT_EQ(slope.item<float>(), 27);
  EXPECT_EQ(curvature.item<float>(), 18);
}

TEST_F(TrainingPage, AFinishedGraphIsDifferentiated) {
  GraphBuilder builder(runtime);
  builder.output("loss", ops::sum(ops::square(builder.input("weight", DType::float32, {"N"}))));
  const Graph graph = builder.finish();
  const NamedTensors inputs = {{"weight", runtime.tensor({1.0F, 3.0F})}};

  const Graph both = differentiate(graph, {.outputs = {"loss"}, .inputs = {"weight"}});
  const Tensor slope = runtime.compile(both)(inputs)["weight.grad"];

  EXPECT_THAT(slope.to_vector<float>(), testing::ElementsAre(2, 6));
}

TEST_F(TrainingPage, ACompiledStepFillsInSizesAndLearns) {
  testing::internal::CaptureStdout();
  const Parameters state(runtime.device("cpu"), /*seed=*/7);
  const Parameters layer = state.scope("net").scope("dense");
  const Parameter weight = layer.get("weight", {"?", 10});  // created, or found and checked
  const Parameter bias = layer.get("bias", 10, {.initializer = initializers::uniform(-1, 1)});
  std::cout << state;

  const std::string table = testing::internal::GetCapturedStdout();
  EXPECT_THAT(table, testing::HasSubstr("net.dense.weight  float32 (?, 10)  cpu  grad: write"));
  EXPECT_EQ(bias.name(), "net.dense.bias");

  const Tensor features = runtime.tensor({1.0F, 0.0F}, {1, 2});
  const Tensor targets = runtime.tensor(5.0F);

  const Model step = state.compile([=](const std::vector<Tensor>& batch) {
    const Recording recording;
    const Tensor loss = ops::mean(ops::square(ops::matmul(batch[0], weight.value()) - batch[1]));
    backward(loss);
    weight.set(weight.value() - (0.1 * weight.grad()));
    return std::vector{loss};
  });
  const Tensor loss = step({features, targets})[0];

  // Each of the ten errors shrinks by 0.1 * 2 / 10.
  const Tensor next_loss = step({features, targets})[0];
  EXPECT_NEAR(next_loss.item<float>() / loss.item<float>(), 0.98 * 0.98, 1e-5);
  EXPECT_EQ(weight.value().shape(), Shape({2, 10}));
}

}  // namespace
}  // namespace tenon
