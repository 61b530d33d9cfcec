#include <sys/resource.h>

#include <csignal>
#include <tenon/ops.hpp>
#include <tenon/train.hpp>

#include "support/folders.hpp"
#include "support/modes.hpp"

namespace tenon::test {
namespace {

using testing::AllOf;

/// Runs on the CPU, and on each other kind of device that is there.
class Collection : public testing::TestWithParam<std::string> {
 protected:
  static Parameters nested(int64_t seed) {
    const Parameters root(runtime().device(GetParam()), seed);
    const Parameters net = root.scope("net");
    net.get("bias", 1, {.initializer = initializers::uniform(1, 2)});
    net.scope("dense").get("weight", {2, 3});
    net.scope("dense").get("gain", {}, {.initializer = initializers::normal(0, 1)});
    root.get("nothing", {3, 0}, {.request = GradRequest::add});
    return root;
  }
};

std::vector<std::string> present_devices() {
  std::vector<std::string> names;
  for (const DeviceInfo& device : runtime().devices()) {
    if (device.count > 0) {
      names.push_back(device.name);
    }
  }
  return names;
}

INSTANTIATE_TEST_SUITE_P(, Collection, testing::ValuesIn(present_devices()),
                         [](const auto& info) { return info.param; });

TEST_P(Collection, InitialisesPrintsSavesAndLoadsEveryKindOfShape) {
  const Parameters saved = nested(1);
  saved.initialize();
  const std::string device = "  " + GetParam();
  EXPECT_EQ(to_string(saved), "net.bias          float32 (1,)  " + device + "  grad: write\n" +
                                  "net.dense.weight  float32 (2, 3)" + device + "  grad: write\n" +
                                  "net.dense.gain    float32 ()    " + device + "  grad: write\n" +
                                  "nothing           float32 (3, 0)" + device + "  grad: add\n");

  const ScratchFolder folder;
  saved.save(folder / "net.safetensors");
  const Parameters loaded = nested(2);
  EXPECT_NE(loaded.at("net.bias").value().item<float>(),
            saved.at("net.bias").value().item<float>());

  loaded.load(folder / "net.safetensors");
  for (const Parameter& parameter : loaded.all()) {
    EXPECT_THAT(parameter.value(), IsTensor(saved.at(parameter.name()).value()));
    EXPECT_EQ(parameter.value().device().kind(), GetParam());
    EXPECT_EQ(parameter.grad().shape(), parameter.shape().known());
  }
}

TEST_P(Collection, DrawsFirstValuesFromTheSeedAndNameAlone) {
  const Parameters alone(runtime(), 1);
  const Tensor weight = alone.get("net.dense.weight", {2, 3}).value();
  EXPECT_THAT(nested(1).at("net.dense.weight").value(), IsTensor(weight));
  EXPECT_NE(alone.get("other", {2, 3}).value().to_doubles(), weight.to_doubles());
}

TEST(Parameters, TellTheShapeOneFromAScalarsAndAnEmptyOne) {
  const Parameters parameters(runtime());
  EXPECT_EQ(parameters.get("one", 1).shape(), PartialShape({1}));
  EXPECT_EQ(parameters.get("none", 0).shape(), PartialShape({0}));
  EXPECT_TRUE(parameters.get("one", {1}).value().is(parameters.at("one").value()));
  EXPECT_THAT([&] { parameters.get("one", {}); }, Rejects("exists with shape (1,), not ()"));
  EXPECT_THAT([&] { parameters.get("one", 0); }, Rejects("exists with shape (1,), not (0,)"));
}

TEST(Parameters, RejectWhatContradictsThem) {
  const Parameters parameters(runtime());
  const Parameter count = parameters.scope("net").get("count", {}, {.dtype = DType::int64});
  EXPECT_THAT([&] { parameters.get("net.count", {}, {.dtype = DType::float32}); },
              Rejects("'net.count' exists with dtype int64, not float32"));
  EXPECT_THAT([&] { count.set(ints({1}, {1})); },
              Rejects("is int64 (), and cannot be set to int64 (1,)"));
  EXPECT_THAT([&] { count.set_request(GradRequest::add); }, Rejects("and so no gradient"));
  EXPECT_THAT([&] { return parameters.at("net.cuont"); }, Rejects("did you mean 'net.count'?"));
  EXPECT_THAT([&] { return parameters.scope(""); }, Rejects("cannot name a parameter or scope"));
}

TEST(Parameters, ScaleAWeightByItsInputsByDefault) {
  for (const Shape& shape : {Shape{500, 8, 5, 5}, Shape{200, 500}}) {
    const Tensor weight = Parameters(runtime()).get("weight", shape).value();
    EXPECT_NEAR(ops::mean(ops::square(weight)).item<float>(), 2.0 / 200, 2e-4);
  }
}

TEST(Parameters, SaveAScopeUnderItsOwnNames) {
  const Parameters parameters(runtime());
  parameters.get("first.weight", {2, 2});
  parameters.get("firstborn", 1);
  const Parameter open = parameters.get("second.weight", {2, "?"});

  const ScratchFolder folder;
  parameters.scope("first").save(folder / "layer.safetensors");
  parameters.scope("second").load(folder / "layer.safetensors");
  EXPECT_THAT(open.value(), IsTensor(parameters.at("first.weight").value()));
  EXPECT_NO_THROW(open.value().assign(counting({2, 2})));
}

TEST(Parameters, LoadNothingAndListEveryFault) {
  const Parameters parameters(runtime());
  for (const char* name : {"fine", "lost", "scalar", "wide"}) {
    parameters.get(name, 1);
  }
  const ScratchFolder folder;
  runtime().write_tensors(folder / "other.safetensors", {{"fine", floats({1}, {7})},
                                                         {"scalar", scalar(7)},
                                                         {"wide", tensor(DType::float64, {1}, {7})},
                                                         {"stray", scalar(7)}});

  EXPECT_THAT([&] { parameters.load(folder / "other.safetensors"); },
              AllOf(Rejects("other.safetensors"), Rejects("missing: lost"), Rejects("extra: stray"),
                    Rejects("mismatched: scalar must be float32 (1,), but is float32 ()"),
                    Rejects("mismatched: wide must be float32 (1,), but is float64 (1,)")));
  EXPECT_THAT(parameters.at("fine").value(), IsTensor(floats({1}, {0})));
}

/// A limit on the size of files stops the write halfway: by a kill, or by an error like a full
/// disk's.
[[noreturn]] void save_beyond_a_size_limit(const std::filesystem::path& file,
                                           sighandler_t handler) {
  const rlimit nothing{};
  const rlimit small{.rlim_cur = 4096, .rlim_max = 4096};
  setrlimit(RLIMIT_CORE, &nothing);
  setrlimit(RLIMIT_FSIZE, &small);
  std::signal(SIGXFSZ, handler);

  const Parameters large(Runtime({.threads = 1}));
  large.get("weight", 10'000);
  try {
    large.save(file);
  } catch (const Error& error) {
    std::_Exit(error.code() == ErrorCode::io ? 3 : 4);
  }
  std::_Exit(0);
}

TEST(ParametersDeathTest, LeaveTheOldFileWholeIfSavingStops) {
  const ScratchFolder folder;
  const auto file = folder.write("model.safetensors", "the old bytes");

  EXPECT_EXIT(save_beyond_a_size_limit(file, SIG_IGN), testing::ExitedWithCode(3), "");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  EXPECT_EXIT(save_beyond_a_size_limit(file, SIG_DFL), testing::KilledBySignal(SIGXFSZ), "");
  EXPECT_EQ(read_file(file), "the old bytes");
}

TEST_EVERY_MODE(Models);

/// One step of descent on the sum of `x @ weight`, whose first size is left to inference.
Model descent(const Parameters& parameters) {
  return [=](const Tensors& in) {
    const Parameter weight =
        parameters.get("weight", {"?", 1}, {.initializer = initializers::constant(1)});
    const Recording recording;
    const Tensor loss = ops::sum(ops::matmul(in[0], weight.value()));
    if (weight.request() != GradRequest::none) {
      backward(loss);
      weight.set(weight.value() - weight.grad());
    }
    return Tensors{loss};
  };
}

TEST(Parameters, GetUnknownSizesFromInference) {
  const Parameters parameters(runtime());
  const Model step = descent(parameters);
  const Tensors batch{floats({1, 2}, {2, 3})};
  EXPECT_THAT([&] { step(batch); }, Rejects("'weight' has the open shape (?, 1)"));
  EXPECT_THAT([&] { parameters.initialize(); }, Rejects("weight (?, 1)"));

  parameters.infer(step, batch);
  EXPECT_THAT(step(batch)[0], IsTensor(scalar(5)));
  EXPECT_THAT(parameters.at("weight").value(), IsTensor(floats({2, 1}, {-1, -2})));
}

TEST(Parameters, NameTheSizesThatNothingDetermines) {
  const Parameters parameters(runtime());
  const Model model = [&](const Tensors&) {
    return Tensors{parameters.get("free", {"?"}).value()};
  };
  EXPECT_THAT([&] { parameters.infer(model, {}); },
              Rejects("does not determine the shapes of these parameters:\n  free (?,)"));
}

TEST_P(Models, PassGradientsOnWithinARecording) {
  const Parameters parameters(runtime());
  const Parameter weight =
      parameters.get("weight", {"?", 1}, {.initializer = initializers::constant(2)});
  const Model forward = parameters.compile(
      [&](const Tensors& in) { return Tensors{ops::matmul(in[0], weight.value())}; },
      {.mode = GetParam()});

  const Recording recording;
  backward(forward({floats({1, 2}, {3, 4})})[0]);
  EXPECT_THAT(weight.grad(), IsTensor(floats({2, 1}, {3, 4})));
}

TEST_P(Models, GiveUpPastTheirDeadlineAndStoreNothing) {
  const Parameters parameters(runtime());
  const CompiledModel step = parameters.compile(descent(parameters), {.mode = GetParam()});
  EXPECT_THAT(
      [&] { step({floats({1, 2}, {2, 3})}, {.deadline = std::chrono::steady_clock::now()}); },
      Fails(ErrorCode::cancelled, "past its deadline"));
  EXPECT_THAT(parameters.at("weight").value(), IsTensor(floats({2, 1}, {1, 1})));
}

TEST_P(Models, InferOnFirstUseAndCarryWhatTheySet) {
  const Parameters parameters(runtime());
  const Model step = parameters.compile(descent(parameters), {.mode = GetParam()});
  EXPECT_THAT(step({floats({1, 2}, {2, 3})})[0], IsTensor(scalar(5)));
  EXPECT_THAT(step({floats({1, 2}, {2, 3})})[0], IsTensor(scalar(-8)));
  EXPECT_THAT(step({floats({0, 2}, {})})[0], IsTensor(scalar(0)));
  EXPECT_THAT([&] { step({counting({1, 3})}); }, Rejects("matmul"));
  EXPECT_THAT(parameters.at("weight").value(), IsTensor(floats({2, 1}, {-3, -5})));

  parameters.at("weight").set_request(GradRequest::none);
  step({floats({1, 2}, {2, 3})});
  EXPECT_THAT(parameters.at("weight").value(), IsTensor(floats({2, 1}, {-3, -5})));
}

}  // namespace
}  // namespace tenon::test
