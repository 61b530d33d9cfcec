// oneDNN's kernel is a plugin of its own, which waits until a call needs it.
#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "sliding.hpp"
#include "support/folders.hpp"

namespace tenon::test {
namespace {

namespace fs = std::filesystem;
using Status = PluginInfo::Status;

const Sliding kPadded = {.input = {9, 10}, .kernel = {3, 3}, .pads = {1, 1, 1, 1}};

Status status_in(const Runtime& runtime) {
  const std::vector<PluginInfo> plugins = runtime.plugins();
  return std::ranges::find(plugins, "nn_onednn", &PluginInfo::name)->status;
}

void expect_convolves(const Runtime& own, Mode mode, int64_t channels, int64_t groups) {
  const ConvReference in(kPadded, 1, channels, channels, groups, DType::float32);
  const Program program = [&](const Tensors& inputs) {
    const Tensor weight = in.weight.to(own);
    return Tensors{apply_op("conv", {inputs[0], weight}, in.attributes),
                   apply_op("conv_input_gradient", {inputs[1], weight, inputs[0]}, in.attributes)};
  };
  EXPECT_THAT(run_in(mode, program, {in.x.to(own), in.upstream.to(own)}),
              testing::ElementsAre(IsTensor(in.y, 1e-4), IsTensor(in.x_gradient, 1e-4)));
}

void expect_weight_gradient(const Runtime& own, Mode mode) {
  const ConvReference in(kPadded, 1, 16, 16, 2, DType::float32);
  const Program program = [&](const Tensors& inputs) {
    return Tensors{apply_op("conv_weight_gradient", inputs, in.attributes)};
  };
  EXPECT_THAT(run_in(mode, program, {in.upstream.to(own), in.x.to(own), in.weight.to(own)})[0],
              IsTensor(in.weight_gradient, 1e-4));
}

TEST_EVERY_MODE(OneDnn);

TEST_P(OneDnn, IsOpenedByTheFirstCallThatNeedsIt) {
  std::vector<std::string> log;
  const Runtime own({.log = [&](LogLevel, std::string_view line) { log.emplace_back(line); }});
  expect_convolves(own, GetParam(), 3, 1);
  expect_convolves(own, GetParam(), 16, 1);
  expect_convolves(own, GetParam(), 16, 2);
  expect_convolves(own, GetParam(), 16, 16);
  EXPECT_EQ(status_in(own), Status::deferred);

  expect_weight_gradient(own, GetParam());
  EXPECT_EQ(status_in(own), Status::loaded);
  EXPECT_THAT(log, testing::Contains(testing::HasSubstr("oneDNN runs")));
  EXPECT_EQ(std::ranges::count(own.op("conv_weight_gradient").kernels(), "nn_onednn",
                               &KernelInfo::plugin),
            1);
}

TEST_P(OneDnn, LeavesItsCallsToAnotherKernelIfItCannotBeOpened) {
  const ScratchFolder folder;
  const fs::path library = project_plugin("tenon_nn_onednn");
  for (const fs::directory_entry& other : fs::directory_iterator(library.parent_path())) {
    if (other.path() != library) {
      fs::create_symlink(other.path(), folder / other.path().filename().string());
    }
  }
  const fs::path copy = folder.write("libcopy.so", read_file(library));

  std::vector<std::string> log;
  const Runtime own({.log = [&](LogLevel, std::string_view line) { log.emplace_back(line); },
                     .search_plugins = false,
                     .plugin_folders = {folder.path()}});
  fs::remove(copy);
  expect_weight_gradient(own, GetParam());
  EXPECT_EQ(status_in(own), Status::refused);
  EXPECT_THAT(log, testing::Contains(
                       testing::HasSubstr("does not give the kernel for 'conv_weight_gradient'")));
}

}  // namespace
}  // namespace tenon::test
