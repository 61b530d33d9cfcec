// These need no GPU.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "attention_source.hpp"
#include "conv_source.hpp"
#include "jit/compiler.hpp"
#include "pool_source.hpp"
#include "rows_source.hpp"
#include "windows_source.hpp"

namespace tenon::cuda {
namespace {

void expect_kernels(const std::string& text, const std::vector<std::string>& names) {
  constexpr int kHopper = 90;
  EXPECT_EQ(compile({text, names}, kHopper).symbols.size(), names.size());
}

TEST(NnSources, RowKernelsCompile) {
  expect_kernels(sources::rows, {"softmax<Float16,8,4,false>", "softmax<double,1,0,true>",
                                 "layer_norm<float,4,4,true>", "layer_norm<BFloat16,1,0,false>"});
}

TEST(NnSources, AttentionCompiles) {
  expect_kernels(sources::attention, {"attend<Float16,32,true>", "attend<BFloat16,128,true>"});
}

TEST(NnSources, ConvolutionsCompile) {
  expect_kernels(
      std::string(sources::windows) + sources::conv,
      {"convolve<Float16,Windows<int,2,true>>", "input_gradient<float,Windows<int64_t,1,false>>",
       "weight_gradient<double,Windows<int,3,false>>"});
}

TEST(NnSources, PoolsCompile) {
  expect_kernels(
      std::string(sources::windows) + sources::pool,
      {"max_pool<Float16,Windows<int,2,true>,8>", "max_pool<int8_t,Windows<int,1,false>,1>",
       "max_pool_indices<BFloat16,Windows<int64_t,1,false>>",
       "average_pool<float,Windows<int,3,true>,4>",
       "max_pool_gradient<Float16,Windows<int,2,false>>",
       "average_pool_gradient<BFloat16,Windows<int64_t,2,true>>"});
}

}  // namespace
}  // namespace tenon::cuda
