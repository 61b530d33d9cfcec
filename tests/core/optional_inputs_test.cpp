#include <string_view>

#include "probed.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;
using testing::Field;

Graph read(std::string_view body) {
  const std::string text = R"(<ir_version: 8, opset_import: ["" : 18]>)" + std::string(body);
  return runtime().read_graph(std::as_bytes(std::span(text)), "model.onnxtxt");
}

constexpr std::string_view kSum = R"(
    g (float[N] w, float[2] x, int64[?] s) => (float[] y, float[] z) <float[2] w = {1, 1}, int64[1] s = {2}>
    { a = Add(x, w)  y = Reshape(a, s)  z = Neg(x) })";

TEST_EVERY_MODE(OptionalInputs);

TEST_P(OptionalInputs, ReplaceTheirConstantsByNameForOneCall) {
  const Function function = runtime().compile(read(kSum), {.mode = GetParam()});
  const Tensor x = floats({2}, {1, 2});
  EXPECT_THAT(function({{"x", x}, {"w", floats({2}, {50, 60})}})["y"],
              IsTensor(floats({2}, {51, 62})));
  EXPECT_THAT(function({{"w", floats({1}, {7})}, {"s", ints({2}, {0, 1})}, {"x", x}})["y"],
              IsTensor(floats({2, 1}, {8, 9})));
  EXPECT_THAT(function({{"x", x}})["y"], IsTensor(floats({2}, {2, 3})));
  EXPECT_THAT(function.run(Tensors{x})[0], IsTensor(floats({2}, {2, 3})));
}

TEST_P(OptionalInputs, AreCheckedLikeAnyOther) {
  const Function function = runtime().compile(read(kSum), {.mode = GetParam()});
  const Tensor x = floats({2}, {1, 2});
  EXPECT_THAT([&] { function({{"x", x}, {"w", ints({2}, {1, 2})}}); },
              Rejects("'w' must be float32"));
  EXPECT_THAT([&] { function({{"w", x}}); }, Rejects("'x' is missing"));
  EXPECT_THAT([&] { static_cast<void>(function.run(Tensors{x, x})); }, Rejects("takes 1 input"));
}

TEST(Graph, KeepsTheOptionalInputsThatItsOutputsNeed) {
  const Graph graph = read(kSum);
  const auto named = [](const char* name) { return Field(&ValueType::name, name); };
  EXPECT_THAT(graph.inputs(), ElementsAre(named("x")));
  EXPECT_THAT(graph.select({"a"}).optional_inputs(), ElementsAre(named("w")));
  EXPECT_THAT(graph.requiring({"s"}).inputs(), ElementsAre(named("x"), named("s")));
  EXPECT_EQ(graph.infer().outputs[0].shape, PartialShape{2});
  EXPECT_THAT([&] { static_cast<void>(graph.infer({{.name = "w", .shape = {3}}})); },
              Rejects("do not broadcast"));
}

}  // namespace
}  // namespace tenon::test
