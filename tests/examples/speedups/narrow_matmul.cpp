#include <numeric>
#include <tenon/plugin.hpp>

using namespace tenon::sdk;

namespace {

/// Lays each column of a matrix out as a row.
void pack_columns(const TensorView& matrix, void* packed) {
  const int64_t depth = matrix.size(0);
  const int64_t width = matrix.size(1);
  for (int64_t index = 0; index < depth * width; ++index) {
    static_cast<float*>(packed)[(index % width * depth) + (index / width)] =
        matrix.data<float>()[index];
  }
}

/// Multiplies by a constant matrix of a few columns, with one dot product for each result.
class NarrowMatmul {
 public:
  static constexpr int64_t kMostColumns = 4;

  explicit NarrowMatmul(PrepareContext& ctx) {
    const TensorView weight = ctx.input(1);
    if (!ctx.is_constant(1) || weight.rank() != 2 || weight.size(1) > kMostColumns) {
      decline();
    }
    depth_ = weight.size(0);
    width_ = weight.size(1);
    columns_ = static_cast<const float*>(ctx.pack(1, "columns", weight.bytes(), pack_columns));
  }

  void run(KernelContext& ctx) const {
    const TensorView y = ctx.output(0);
    ctx.threads().parallel_for(y.count(), grain_for(depth_), [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const float* row = ctx.input(0).data<float>() + (index / width_ * depth_);
        const float* column = columns_ + (index % width_ * depth_);
        y.data<float>()[index] = std::inner_product(row, row + depth_, column, 0.0F);
      }
    });
  }

 private:
  int64_t depth_;
  int64_t width_;
  const float* columns_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel<NarrowMatmul>("matmul", "cpu", {.dtypes = DType::float32, .priority = 1});
}
