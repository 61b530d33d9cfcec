#include "cases/case.hpp"
#include "examples/train/network.hpp"
#include "examples/train/stripes.hpp"
#include "stand_in/library_stand_in.hpp"

namespace tenon::test {
namespace {

TEST_EVERY_MODE(CudaTraining);

TEST_P(CudaTraining, TakesTheExamplesStepsWithNoOperatorOnTheCpu) {
  const Runtime& strict = strict_runtime();
  const Device gpu = strict.device("cuda");
  const Parameters state(gpu);
  const Model source =
      state.compile([](const Tensors& from) { return example::stripes(64, from[0], from[1]); });
  const auto inputs_for = [&](int64_t step) {
    Tensors inputs = source({strict.tensor(int64_t{7}), strict.tensor(step)});
    inputs.push_back(strict.tensor(0.002F).to(gpu));
    return inputs;
  };

  const Model model = example::training_step(state, false);
  state.infer(model, inputs_for(0));
  const Model take_step =
      GetParam() == Mode::eager ? model : state.compile(model, {.mode = GetParam()});

  const auto is_on_gpu = testing::Property(&Tensor::device, gpu);
  const LibraryCalls before = library_calls();
  for (int64_t step = 1; step <= 3; ++step) {
    const Tensors inputs = inputs_for(step);
    EXPECT_THAT(inputs, testing::Each(is_on_gpu));
    EXPECT_THAT(take_step(inputs), testing::ElementsAre(is_on_gpu, is_on_gpu));
  }

  // Two layers and their three gradients; one layer and its two.
  EXPECT_GE(library_calls().convolutions - before.convolutions, 5);
  EXPECT_GE(library_calls().products - before.products, 3);
}

}  // namespace
}  // namespace tenon::test
