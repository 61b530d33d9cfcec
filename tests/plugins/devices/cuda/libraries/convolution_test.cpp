// How a convolution's work is shared between the libraries and Tenon's own pass over the output.

#include "cases/case.hpp"
#include "stand_in/library_stand_in.hpp"
#include "stand_in/stand_in.hpp"

namespace tenon::test {
namespace {

using testing::FieldsAre;

struct ConvWork {
  int64_t convolutions;
  int64_t products;
  int64_t passes;
};

/// Of a convolution of single pixels with a bias and a residual, whose tensors suit either layout.
ConvWork conv_work(const Attributes& attributes) {
  const auto on_gpu = [](const Shape& shape) {
    return Tensor::empty(strict_runtime().device("cuda"), DType::float16, shape);
  };
  const Tensor x = on_gpu({2, 8, 8, 8});

  const LibraryCalls before = library_calls();
  const int64_t launches = stand_in().launches;
  run_op("conv", {x, on_gpu({8, 8, 1, 1}), on_gpu({8}), x}, attributes);
  return {.convolutions = library_calls().convolutions - before.convolutions,
          .products = library_calls().products - before.products,
          .passes = stand_in().launches - launches};
}

TEST(CudaConv, LeavesBiasAndResidualToCudnnButNeverABound) {
  EXPECT_THAT(conv_work({}), FieldsAre(1, 0, 0));
  EXPECT_THAT(conv_work({{"low", 0.0}}), FieldsAre(1, 0, 1));
  EXPECT_THAT(conv_work({{"high", 6.0}}), FieldsAre(1, 0, 1));
  EXPECT_EQ(library_calls().cudnn_relus, 0);
}

TEST(CudaConv, IsAProductWithAFusedReluIfItsChannelsComeLast) {
  EXPECT_THAT(conv_work({{"channels_last", true}, {"low", 0.0}}), FieldsAre(0, 1, 0));
  EXPECT_THAT(conv_work({{"channels_last", true}, {"low", 0.0}, {"high", 6.0}}),
              FieldsAre(0, 1, 1));
}

}  // namespace
}  // namespace tenon::test
