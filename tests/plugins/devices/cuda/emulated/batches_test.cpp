// Plans as CUDA graphs that are built without a capture.

#include "cases/case.hpp"
#include "stand_in/stand_in.hpp"
#include "support/folders.hpp"

namespace tenon::test {
namespace {

constexpr int64_t kFeatures = 8;

class CudaBatches : public testing::Test {
 protected:
  ~CudaBatches() override { stand_in().refuses_graph_updates = false; }

  Tensor numbers(const Shape& shape, unsigned seed) {
    return Tensor::copy_of(runtime_, DType::float32, shape, noise(shape, seed).data());
  }

  /// A layer in which two heads attend to one cache, which grows by a token in each call.
  Session decoder(const Device& device) {
    GraphBuilder builder(runtime_);
    const Tensor x = builder.input("x", DType::float32);
    const Tensor past = builder.input("past", DType::float32, {1, "T", 1, kFeatures});
    const Tensor normed = runtime_.call("rms_norm", {x});
    const auto projected = [&](int64_t heads) {
      const Tensor weight = numbers({kFeatures, heads * kFeatures}, heads);
      return runtime_.call("reshape", {runtime_.call("matmul", {normed, weight})},
                           {{"shape", {int64_t{1}, int64_t{1}, heads, kFeatures}}});
    };

    const Tensor cache = runtime_.call("concat", {past, projected(1)}, {{"axis", 1}});
    builder.output("y", runtime_.call("masked_attention", {projected(2), cache, cache}));
    builder.output("present", cache);
    Session session =
        runtime_.compile(builder.finish(), {.device = device, .state = {{"past", "present"}}})
            .session();
    session.set_state({{"past", numbers({1, 2, 1, kFeatures}, 9)}});
    return session;
  }

  void expect_the_cpus_tokens(int count) {
    for (int token = 0; token < count; ++token) {
      const NamedTensors inputs = {{"x", numbers({1, kFeatures}, ++seed_)}};
      EXPECT_THAT(on_gpu_(inputs)["y"], IsTensor(on_cpu_(inputs)["y"], 1e-5));
    }
  }

  Runtime runtime_{{.threads = 1, .strict_placement = true}};
  Session on_cpu_ = decoder(runtime_);
  Session on_gpu_ = decoder(runtime_.device("cuda"));
  unsigned seed_ = 0;
};

TEST_F(CudaBatches, ReplayADecoderAsOneGraphWhileItsLengthGrows) {
  const int64_t captures = stand_in().captures;
  expect_the_cpus_tokens(4);

  const StandIn before = stand_in();
  expect_the_cpus_tokens(20);
  EXPECT_EQ(stand_in().replays, before.replays + 20);
  EXPECT_EQ(stand_in().instantiations, before.instantiations);
  EXPECT_EQ(stand_in().launches, before.launches);
  EXPECT_EQ(stand_in().captures, captures);
}

TEST_F(CudaBatches, FollowACacheThatMoves) {
  expect_the_cpus_tokens(4);
  const NamedTensors longer = {{"past", numbers({1, 600, 1, kFeatures}, 7)}};
  on_cpu_.set_state(longer);
  on_gpu_.set_state(longer);

  const int64_t before = stand_in().replays;
  expect_the_cpus_tokens(3);
  EXPECT_EQ(stand_in().replays, before + 3);
}

TEST_F(CudaBatches, LaunchOneByOneIfTheDriverRefusesAnUpdate) {
  expect_the_cpus_tokens(4);
  stand_in().refuses_graph_updates = true;
  const int64_t before = stand_in().replays;
  expect_the_cpus_tokens(3);
  EXPECT_EQ(stand_in().replays, before);
}

TEST_F(CudaBatches, KeepOrderWithWorkThatGoesStraightToTheStream) {
  runtime_.load(test_plugin("cuda_own_stream"));
  const auto totals = [&](Tensor x) {
    for (int turn = 0; turn < 3; ++turn) {
      x = runtime_.call("cumsum", {x});
    }
    return x;
  };

  // The first is a third party's kernel, and the second starts with a call of CUDA's runtime.
  GraphBuilder builder(runtime_);
  const Tensor copied = runtime_.call("direct.copy", {totals(builder.input("x", DType::int64))});
  const Tensor zeros = runtime_.call("zeros_like", {totals(copied)});
  builder.output("y", totals(runtime_.call("add", {zeros, totals(copied)})));
  const Function function = runtime_.compile(builder.finish(), {.device = "cuda"});

  const int64_t before = stand_in().replays;
  for (int64_t first = 1; first <= 4; ++first) {
    const Tensor x = runtime_.tensor<int64_t>({first, 0, 0});
    EXPECT_THAT(function({{"x", x}})["y"].to_vector<int64_t>(),
                testing::ElementsAre(first, 9 * first, 45 * first));
  }
  EXPECT_GE(stand_in().replays, before + 6);
}

TEST(CudaDecoderKernels, TakeEachCallInOneLaunchOrTwo) {
  const Device gpu = strict_runtime().device("cuda");
  for (const Case& call : decoder_cases(DType::float32)) {
    const int64_t before = stand_in().launches;
    static_cast<void>(call.run(gpu));
    EXPECT_THAT(stand_in().launches - before, testing::AnyOf(1, 2)) << call.description();
  }
}

}  // namespace
}  // namespace tenon::test
