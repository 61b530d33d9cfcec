// The emulator must find what is wrong with a kernel. These spoil the text of Tenon's
// transposition.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <numeric>
#include <string>
#include <vector>

#include "copy_source.hpp"
#include "cuda/gpu.hpp"
#include "cuda/walk.hpp"
#include "jit/compiler.hpp"

namespace tenon::cuda {
namespace {

constexpr int64_t kRows = 64;
constexpr int64_t kColumns = 70;

void run_kernel(const KernelSource& source, const Grid& grid, std::vector<const void*> arguments) {
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  cudaLibraryLoadData(&library, compile(source, 75).code.c_str(), {}, {}, 0, {}, {}, 0);
  cudaLibraryGetKernel(&kernel, library, "");
  ASSERT_EQ(cudaLaunchKernel(kernel, grid.blocks, grid.threads,
                             const_cast<void**>(arguments.data()), 0, cudaStreamLegacy),
            cudaSuccess);
  cudaStreamSynchronize(cudaStreamLegacy);
}

std::string edited(std::string text, const std::string& old, const std::string& replacement) {
  return text.replace(text.find(old), old.size(), replacement);
}

/// Whether the kernel transposes rightly, with one piece of its text replaced.
bool transposes(const std::string& old, const std::string& replacement, int width = 1) {
  std::vector<int32_t> from(kRows * kColumns);
  std::vector<int32_t> to(from.size());
  std::iota(from.begin(), from.end(), 0);

  const sdk::Extents no_axes;
  const Walk matrices(no_axes, {no_axes, no_axes});
  const std::array addresses = {from.data(), to.data()};
  run_kernel(
      {.text = edited(sources::copy, old, replacement),
       .names = {sdk::to_text("transpose_tiles<int32_t,", width, ",64,256,", matrices, ">")}},
      {.blocks = 2},
      {argument_bytes(matrices), argument_bytes(addresses[0]), argument_bytes(addresses[1]), &kRows,
       &kColumns, &kColumns, &kRows});

  return std::ranges::all_of(from, [&](int32_t place) {
    return to[(place % kColumns * kRows) + (place / kColumns)] == place;
  });
}

TEST(Emulator, RunsAKernelThatIsRight) { EXPECT_TRUE(transposes("", "")); }

TEST(Emulator, ShowsAMissingBarrierBeforeARead) {
  EXPECT_FALSE(transposes("__syncthreads();", ""));
}

TEST(Emulator, ShowsAMissingBarrierBeforeAWrite) {
  const std::string kernel = R"(
    __global__ void total(int* sums) {
      __shared__ int term;
      for (int turn = 1; turn <= 2; ++turn) {
        if (threadIdx.x == 0) term = turn;
        __syncthreads();
        sums[grid_start()] += term;
        __syncthreads();  // Before the write.
      }
    })";
  const auto sums_of = [](const std::string& text) {
    std::vector<int> sums(128);
    int* const first = sums.data();
    run_kernel({.text = text, .names = {"total"}}, {.blocks = 2, .threads = 64},
               {argument_bytes(first)});
    return sums;
  };
  EXPECT_THAT(sums_of(kernel), testing::Each(3));
  EXPECT_THAT(sums_of(edited(kernel, "__syncthreads();  //", "//")), testing::Contains(4));
}

TEST(EmulatorDeathTest, StopsAReadBeyondATensorWhoseValueIsNeverUsed) {
  EXPECT_DEATH(transposes("along < width", "along <= width"), "heap-buffer-overflow");
}

TEST(EmulatorDeathTest, StopsAWrongIndexIntoSharedMemory) {
  EXPECT_DEATH(transposes("tile[along + lane]", "tile[along + lane + 1]"), "AddressSanitizer");
}

TEST(EmulatorDeathTest, StopsAMisalignedPack) {
  EXPECT_DEATH(transposes("along < width", "along + 3 < width", 4), "AddressSanitizer: ILL");
}

}  // namespace
}  // namespace tenon::cuda
