// The tutorial's operators, called through their generated wrappers and from an ONNX model.

#include <tenon/ops/acme.hpp>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

class Acme : public EveryMode {
 protected:
  Acme() { runtime().load(test_plugin("acme")); }
};

INSTANTIATE_TEST_SUITE_P(, Acme, every_mode(), mode_name);

/// The tutorial's model, with one part of its text replaced.
Graph acme_model(const std::string& old_part = "best", const std::string& new_part = "best",
                 const Runtime& reader = runtime()) {
  std::string text = read_file(source_folder() / "tests/examples/acme/model.onnxtxt");
  text.replace(text.find(old_part), old_part.size(), new_part);
  return reader.read_graph(std::as_bytes(std::span(text)), "model.onnxtxt");
}

TEST_P(Acme, RmsNormAgreesInItsKernelAndItsDecomposition) {
  const Program program = [](const Tensors& in) {
    return Tensors{ops::acme::rms_norm(in[0], in[1], {.epsilon = 3})};
  };

  // The mean squares are 13 and 1, so the roots are 4 and 2. Only float16 lacks a kernel.
  for (const DType dtype : {DType::float32, DType::float64, DType::float16}) {
    EXPECT_THAT(run(program, {tensor(dtype, {2, 2}, {1, 5, -1, 1}), tensor(dtype, {2}, {2, 4})})[0],
                IsTensor(tensor(dtype, {2, 2}, {0.5, 5, -1, 2})));
  }
}

TEST_P(Acme, RmsNormRejectsAScalarAndAWeightOfAnotherSize) {
  EXPECT_THAT([] { call("acme.rms_norm", {scalar(1), counting({1})}); }, Rejects("needs an axis"));
  EXPECT_THAT([] { call("acme.rms_norm", {counting({2, 3}), counting({2})}); },
              Rejects("'weight' needs one element per column"));
}

TEST_P(Acme, KeepRowsMayKeepNone) {
  const Tensors inputs = {counting({3, 2}), floats({3}, {1, -1, 2})};
  EXPECT_THAT(call("acme.keep_rows", inputs), IsTensor(floats({2, 2}, {0, 1, 4, 5})));
  EXPECT_THAT(call("acme.keep_rows", inputs, {{"threshold", 2}}), IsTensor(floats({0, 2}, {})));
}

TEST_P(Acme, RunsInAnOnnxModel) {
  const Function model = runtime().compile(acme_model(), {.mode = GetParam()});
  const NamedTensors outputs = model({{"features", floats({3, 2}, {1, 5, 7, 7, -1, 1})},
                                      {"scores", floats({3}, {0.9, 0.1, 0.6})}});
  EXPECT_THAT(outputs["best"], IsTensor(floats({2, 2}, {-0.5, -5, 1, -2})));
  EXPECT_THAT(model({{"features", floats({0, 2}, {})}, {"scores", floats({0}, {})}})["best"],
              IsTensor(floats({0, 2}, {})));
}

TEST(AcmeModel, KeepsItsSymbolsThroughCustomOperators) {
  runtime().load(test_plugin("acme"));
  const std::vector<ValueType> values = acme_model().infer().values;
  const auto shape_of = [&](const char* name) {
    return std::ranges::find(values, name, &ValueType::name)->shape;
  };
  EXPECT_EQ(shape_of("normalized"), PartialShape({"N", 2}));
  EXPECT_FALSE(shape_of("kept").sizes()[0].is_known());
  EXPECT_NE(shape_of("kept").sizes()[0], Size("N"));
  EXPECT_EQ(shape_of("best"), shape_of("kept"));
}

TEST(AcmeModel, RejectsAMisspeltOrMistypedAttribute) {
  runtime().load(test_plugin("acme"));
  EXPECT_THAT([] { acme_model("epsilon", "epsilom"); }, Rejects("did you mean 'epsilon'"));
  EXPECT_THAT([] { acme_model("3.0", "\"small\""); }, Rejects("'epsilon' must be of type float"));
}

TEST(AcmeModel, NamesTheOperatorWhosePluginIsNotLoaded) {
  EXPECT_THAT([] { acme_model("best", "best", Runtime()); },
              Fails(ErrorCode::unsupported, "rms_norm"));
}

}  // namespace
}  // namespace tenon::test
