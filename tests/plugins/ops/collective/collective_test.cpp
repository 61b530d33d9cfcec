// Two processes run these tests in step.

#include <algorithm>
#include <tenon/train.hpp>

#include "support/modes.hpp"

namespace tenon::test {
namespace {

TEST_EVERY_MODE(Collective);

bool is_first() { return runtime().call("collective.rank", {}).item<int64_t>() == 0; }

Tensor own(DType dtype = DType::float32) {
  return is_first() ? tensor(dtype, {2}, {1, 2}) : tensor(dtype, {2}, {10, 20});
}

TEST(CollectivePlugin, StaysClosedUntilItIsUsed) {
  const Runtime fresh;
  const auto status = [&] {
    const std::vector<PluginInfo> plugins = fresh.plugins();
    return std::ranges::find(plugins, "collective", &PluginInfo::name)->status;
  };
  EXPECT_EQ(status(), PluginInfo::Status::deferred);
  EXPECT_EQ(fresh.call("collective.size", {}).item<int64_t>(), 2);
  EXPECT_EQ(status(), PluginInfo::Status::loaded);
}

TEST_P(Collective, SumsAndAverages) {
  for (const DType dtype : sdk::kDTypes) {
    if (dtype != DType::boolean) {
      EXPECT_THAT(call("collective.all_reduce", {own(dtype)}),
                  IsTensor(tensor(dtype, {2}, {11, 22})));
    }
  }
  EXPECT_THAT(call("collective.all_reduce", {own()}, {{"mean", true}}),
              IsTensor(floats({2}, {5.5, 11})));
}

TEST_P(Collective, BroadcastsFromAnyRoot) {
  EXPECT_THAT(call("collective.broadcast", {own(DType::float16)}, {{"root", 1}}),
              IsTensor(tensor(DType::float16, {2}, {10, 20})));
  EXPECT_THAT([] { call("collective.broadcast", {own()}, {{"root", 2}}); },
              Rejects("below the number of processes, 2"));
}

TEST_P(Collective, GathersVectorsScalarsAndEmpties) {
  EXPECT_THAT(call("collective.all_gather", {own()}), IsTensor(floats({2, 2}, {1, 2, 10, 20})));
  EXPECT_THAT(call("collective.all_gather", {scalar(is_first() ? 3 : 4)}),
              IsTensor(floats({2}, {3, 4})));
  EXPECT_THAT(call("collective.all_gather", {counting({3, 0})}), IsTensor(counting({2, 3, 0})));
}

TEST_P(Collective, RejectsCallsThatDifferAndCarriesOn) {
  EXPECT_THAT([] { call("collective.all_reduce", {counting({is_first() ? 0 : 2})}); },
              Rejects("do not all make the same call"));
  EXPECT_THAT([] { call(is_first() ? "collective.broadcast" : "collective.all_gather", {own()}); },
              Rejects("do not all make the same call"));
  EXPECT_THAT(call("collective.all_reduce", {own()}), IsTensor(floats({2}, {11, 22})));
}

TEST_P(Collective, HasTheGradientOfTheTotalOverAllProcesses) {
  const auto gradient = [](const char* op, const Tensor& head) {
    const Program program = [=](const Tensors& in) {
      attach_grad(in[0]);
      const Recording recording;
      return gradients({runtime().call(op, {in[0]})}, {in[0]}, {.heads = {in[1]}});
    };
    return run(program, {own(), head})[0];
  };
  EXPECT_THAT(gradient("collective.all_reduce", own()), IsTensor(floats({2}, {11, 22})));
  EXPECT_THAT(gradient("collective.broadcast", own()),
              IsTensor(is_first() ? floats({2}, {11, 22}) : floats({2}, {0, 0})));
  EXPECT_THAT(gradient("collective.all_gather", counting({2, 2})),
              IsTensor(is_first() ? floats({2}, {0, 2}) : floats({2}, {4, 6})));
}

}  // namespace
}  // namespace tenon::test
