// What the guides to rewrites, packed weights and formats build.

#include <cmath>

#include "support/folders.hpp"
#include "support/tensors.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

Runtime runtime_with(const std::string& plugin) {
  const Runtime own;
  own.load(test_plugin(plugin));
  return own;
}

/// Each step as "plugin: operator", with the first of those that were fused.
std::vector<std::string> steps_of(const Function& function) {
  std::vector<std::string> steps;
  for (const StepInfo& step : function.warm().steps) {
    steps.push_back(step.plugin + ": " + step.ops.at(0));
  }
  return steps;
}

/// relu(x @ ones), for two rows of three.
Function layer_of(const Runtime& own, int64_t columns) {
  GraphBuilder builder(own);
  const Tensor weight = own.tensor<float>(std::vector<float>(3 * columns, 1), {3, columns});
  const Tensor x = builder.input("x", DType::float32, {2, 3});
  builder.output("y", own.call("relu", {own.call("matmul", {x, weight})}));
  return own.compile(builder.finish());
}

TEST(Speedups, TheRewriteFindsSwish) {
  const Runtime own = runtime_with("speedups");
  GraphBuilder builder(own);
  const Tensor x = builder.input("x", DType::float32, {1});
  builder.output("y", own.call("multiply", {own.call("sigmoid", {x}), x}));

  const Function function = own.compile(builder.finish());
  EXPECT_THAT(steps_of(function), ElementsAre("cpu: speedups.swish"));
  EXPECT_FLOAT_EQ(function({{"x", own.tensor({2.0F})}})["y"].item<float>(),
                  2 / (1 + std::exp(-2.0)));
}

TEST(Speedups, RewritesLeaveAloneACallThatTheKernelTakes) {
  const Runtime own = runtime_with("speedups");
  const Function layer = layer_of(own, 2);
  EXPECT_THAT(steps_of(layer), ElementsAre("speedups: matmul", "cpu: relu"));

  const Tensor x = own.tensor<float>({1, 2, 3, -1, -2, -3}, {2, 3});
  EXPECT_THAT(layer({{"x", x}})["y"].to_vector<float>(), ElementsAre(6, 6, 0, 0));
}

TEST(Speedups, ACallThatTheKernelDeclinesIsRewritten) {
  EXPECT_THAT(steps_of(layer_of(runtime_with("speedups"), 5)), ElementsAre("linalg: linear"));
}

TEST(RawFormat, ReadsWhatItWritesAndRejectsACutFile) {
  const Runtime own = runtime_with("raw_format");
  const ScratchFolder folder;
  own.write_tensors(folder / "a.matrix", {{"a", own.tensor<float>({1, 2, 3, 4, 5, 6}, {2, 3})}});

  const std::string bytes = read_file(folder / "a.matrix");
  EXPECT_EQ(bytes.size(), 8 + 16 + 24);
  const Tensor matrix = own.read_tensors(folder.write("renamed", bytes))["matrix"];
  EXPECT_EQ(matrix.shape(), Shape({2, 3}));
  EXPECT_THAT(matrix.to_vector<float>(), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THROW(static_cast<void>(own.read_tensors(folder.write("cut", bytes.substr(0, 40)))),
               Error);
}

}  // namespace
}  // namespace tenon::test
