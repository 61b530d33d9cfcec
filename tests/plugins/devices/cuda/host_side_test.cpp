#include <filesystem>
#include <string>

#include "cases/case.hpp"
#include "stand_in/stand_in.hpp"
#include "support/folders.hpp"

namespace tenon::test {
namespace {

using testing::Contains;

Device first_gpu() { return strict_runtime().device("cuda"); }

class CudaKernels : public testing::TestWithParam<Family> {};
INSTANTIATE_TEST_SUITE_P(, CudaKernels, testing::ValuesIn(families()),
                         testing::PrintToStringParamName());

TEST_P(CudaKernels, CompileAndNeverFallBack) {
  for (const DType dtype : {DType::float16, DType::int64}) {
    for (const Case& call : GetParam().cases(dtype)) {
      // Only fresh memory is sure to hold zeros, where a kernel has left no result.
      strict_runtime().trim();
      EXPECT_NO_THROW(EXPECT_EQ(call.run(first_gpu())[0].device(), first_gpu()))
          << call.description();
    }
  }
}

TEST(CudaDevice, StaysUnopenedWhileOnlyTheCpuIsUsed) {
  const Runtime fresh;
  fresh.call("add", {fresh.tensor(1.0F), fresh.tensor(2.0F)});

  std::vector<std::string> deferred;
  for (const PluginInfo& plugin : fresh.plugins()) {
    if (plugin.name.ends_with("cuda")) {
      EXPECT_EQ(plugin.status, PluginInfo::Status::deferred) << plugin.name;
      deferred.push_back(plugin.name);
    }
  }
  EXPECT_THAT(deferred, testing::IsSupersetOf({"cuda", "elementwise_cuda"}));
}

TEST(CudaDevice, IsUnavailableWithoutADriverAndSaysWhy) {
  stand_in().has_driver = false;
  const Runtime fresh;
  EXPECT_THAT(fresh.devices(), Contains(testing::FieldsAre(
                                   "cuda", "cuda", 0, testing::HasSubstr("no NVIDIA driver"))));
  EXPECT_THAT([&] { static_cast<void>(fresh.device("cuda")); },
              Fails(ErrorCode::unsupported, "no NVIDIA driver is installed"));
  stand_in().has_driver = true;
}

TEST(CudaDevice, WorksOnItsOwnGpuAndRestoresTheHostsChoice) {
  run_op("exp", {sample({16}, DType::float16).to(strict_runtime().device("cuda:1"))});
  EXPECT_EQ(stand_in().gpu_of_last_launch, 1);
  EXPECT_EQ(current_gpu(), 0);
}

TEST(CudaDevice, CopiesFromAnotherGpusPoolAndWithinItsOwn) {
  const Tensor x = sample({100}, DType::int32);
  EXPECT_THAT(x.to(first_gpu()).to(strict_runtime().device("cuda:1")).clone(), IsTensor(x));
}

TEST(CudaDevice, RejectsAGpuThatIsNotThereAndAnotherGpusStream) {
  EXPECT_THAT([] { static_cast<void>(strict_runtime().device("cuda:3")); }, Rejects("only 3"));
  EXPECT_THAT([] { static_cast<void>(strict_runtime().device("cuda:1", first_gpu().stream())); },
              Rejects("the stream belongs to GPU 0, not to GPU 1"));
}

TEST(CudaDevice, LaunchesNothingForAnEmptyTensor) {
  const Tensor empty = sample({3, 0}, DType::float32).to(first_gpu());
  const int64_t before = stand_in().launches;
  run_op("cumsum", {run_op("concat", {run_op("exp", {empty}), empty})});
  EXPECT_EQ(stand_in().launches, before);
}

TEST(CudaDevice, ReplaysAPlanFromItsSecondRunOn) {
  const Tensors inputs = {sample({70, 64}, DType::float32), sample({9}, DType::int64)};
  const Function function =
      strict_runtime().compile(trace(mixed_program, inputs), {.device = "cuda"});
  static_cast<void>(function.run(inputs));
  static_cast<void>(function.run(inputs));

  const StandIn before = stand_in();
  static_cast<void>(function.run(inputs));
  EXPECT_EQ(stand_in().replays, before.replays + 1);
  EXPECT_EQ(stand_in().launches, before.launches);
}

TEST(CudaFusion, MakesOneKernelOfAChainWithAThirdPartysOperator) {
  const Tensors inputs = {sample({100}, DType::bfloat16)};
  const Program chain = [](const Tensors& x) {
    return Tensors{run_op("tanh", {run_op("acme.leaky", {run_op("add", {x[0], x[0]})})})};
  };

  const int64_t before = stand_in().launches;
  static_cast<void>(strict_runtime().compile(trace(chain, inputs), {.device = "cuda"}).run(inputs));
  EXPECT_EQ(stand_in().launches, before + 1);
}

TEST(CudaFusion, BlamesABodyThatDoesNotCompile) {
  EXPECT_THAT([] { run_op("acme.misspelt", {sample({4}, DType::float32).to(first_gpu())}); },
              Fails(ErrorCode::plugin_fault, "\"no_such_function\" is undefined"));
}

/// How many kernels a new runtime has to compile for one call.
int compilations_with_cache(const std::filesystem::path& folder) {
  int count = 0;
  const Runtime fresh(
      {.log = [&count](LogLevel, std::string_view text) { count += text.starts_with("NVRTC"); },
       .plugin_options = {{"cuda.cache", folder}}});
  fresh.call("exp", {fresh.tensor(1.0F).to(fresh.device("cuda"))});
  return count;
}

TEST(CudaKernelCache, SparesLaterRuntimesTheCompilerAndMendsADamagedFile) {
  const ScratchFolder folder;
  EXPECT_EQ(compilations_with_cache(folder.path()), 1);
  EXPECT_EQ(compilations_with_cache(folder.path()), 0);

  const std::filesystem::path file = *std::filesystem::directory_iterator(folder.path());
  std::filesystem::resize_file(file, std::filesystem::file_size(file) - 100);
  EXPECT_EQ(compilations_with_cache(folder.path()), 1);
  EXPECT_EQ(compilations_with_cache(folder.path()), 0);
}

TEST(CudaKernelCache, DoesWithoutAFolderThatCannotBeMade) {
  const ScratchFolder folder;
  EXPECT_EQ(compilations_with_cache(folder.write("file", "") / "below"), 1);
}

}  // namespace
}  // namespace tenon::test
