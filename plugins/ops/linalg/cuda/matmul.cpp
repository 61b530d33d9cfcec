// The kernel of `matmul`, and of `linear`, which is a matmul with an epilogue.

#include <algorithm>
#include <array>
#include <memory>
#include <string_view>
#include <tenon/plugin.hpp>

#include "cublas/product.hpp"
#include "cuda/walk.hpp"
#include "row_product_source.hpp"
#include "tiled_product_source.hpp"

namespace tenon::linalg {

using namespace sdk;

namespace {

enum ProductInput { kLeft, kRight, kBias, kResidual };

struct Libraries {
  cuda::Cublas cublas;
  cuda::MethodCache methods;
};

cuda::Activation activation_of(const PrepareContext& ctx) {
  // A matmul has no attributes.
  const std::string_view name =
      ctx.raw_attributes().empty() ? "none" : ctx.attr<std::string_view>("activation");
  if (name == "none" || name == "relu") {
    return name == "none" ? cuda::Activation::none : cuda::Activation::relu;
  }
  if (ctx.attr<bool>("strict")) {
    return name == "gelu" ? cuda::Activation::strict_gelu : cuda::Activation::strict_gelu_tanh;
  }
  return name == "gelu" ? cuda::Activation::gelu : cuda::Activation::gelu_tanh;
}

/// The axes of an operand that come before its matrices.
TensorView batch_axes(const TensorView& operand) {
  const auto rank = static_cast<size_t>(std::max<int64_t>(operand.rank() - 2, 0));
  return {operand.dtype(), operand.shape().first(rank), operand.strides().first(rank), nullptr};
}

/// A call as a batch of matrix products, with as few batch axes as its strides allow.
struct BatchedProduct {
  explicit BatchedProduct(const TensorContext& ctx, const cuda::Epilogue& epilogue) {
    const TensorView left = ctx.input(kLeft);
    const TensorView right = ctx.input(kRight);

    // A vector is one row on the left, and one column on the right.
    const bool has_rows = left.rank() > 1;
    const bool has_columns = right.rank() > 1;
    product = {.dtype = left.dtype(),
               .rows = has_rows ? left.size(-2) : 1,
               .columns = has_columns ? right.size(-1) : 1,
               .depth = left.size(-1),
               .left = {.row = has_rows ? left.stride(-2) : 0, .column = left.stride(-1)},
               .right = {.row = right.stride(has_columns ? -2 : -1),
                         .column = has_columns ? right.stride(-1) : 0},
               .epilogue = epilogue};

    merge_axes(batch_axes(left), batch_axes(right), ctx.output(0));
    fold_into_rows();

    product.batch = sdk::product(shape);
    if (product.batch > 1) {
      product.left.batch = left_strides.back();
      product.right.batch = right_strides.back();
    }
  }

  [[nodiscard]] bool suits_library() const { return shape.size() <= 1 && product.suits_library(); }

  cuda::Product product{};
  Extents shape;
  Extents left_strides;
  Extents right_strides;

 private:
  void merge_axes(const TensorView& left, const TensorView& right, const TensorView& output) {
    const auto sizes = output.shape().first(std::max(left.rank(), right.rank()));
    const StridedLoop loop(sizes, {left.broadcast_strides(sizes), right.broadcast_strides(sizes)});

    shape = loop.shape();
    for (int64_t axis = 0; axis < shape.size(); ++axis) {
      left_strides.push_back(loop.stride(kLeft, axis));
      right_strides.push_back(loop.stride(kRight, axis));
    }
  }

  /// Left matrices that follow each other and share the right one are a single tall matrix.
  void fold_into_rows() {
    const int64_t row_stride = product.rows == 1 ? left_strides.back() : product.left.row;
    if (right_strides.back() != 0 || left_strides.back() != product.rows * row_stride) {
      return;
    }

    product.rows *= shape.back();
    product.left.row = row_stride;
    for (Extents* extents : {&shape, &left_strides, &right_strides}) {
      extents->resize(extents->size() - 1, 0);
    }
  }
};

cuda::Method tiled_method(const BatchedProduct& batched) {
  // A residual comes after the activation, so the kernel adds it only if there is none.
  cuda::Epilogue rest = batched.product.epilogue;
  rest.bias = false;
  rest.residual = rest.residual && rest.activation != cuda::Activation::none;

  const auto enqueue = [&batched, rest](const cuda::Gpu& gpu, const cuda::Operands& operands) {
    constexpr int kSide = 16;
    constexpr int kTile = 64;

    const cuda::Product& product = batched.product;
    const cuda::Walk batches(batched.shape, {batched.left_strides, batched.right_strides});
    const int64_t tiles = product.batch * cuda::ceil_divide(product.rows, kTile) *
                          cuda::ceil_divide(product.columns, kTile);
    gpu.launch(gpu.kernel(cuda::sources::tiled_product, "multiply_tiles", product.dtype, batches),
               {.blocks = cuda::block_count(tiles), .threads = {kSide, kSide}}, operands.left,
               operands.right, operands.bias, rest.residual ? nullptr : operands.residual,
               operands.output, batches, product.rows, product.columns, product.depth,
               std::array{product.left.row, product.left.column},
               std::array{product.right.row, product.right.column});
  };
  return followed_by({.name = "tiles", .enqueue = enqueue}, rest, batched.product.output());
}

/// Whether it is one row times a matrix so small that a call of the library, which also cuts a
/// plan's graph in two, would take longer than the work.
bool is_small_row_product(const cuda::Product& product) {
  constexpr int64_t kMostWeights = int64_t{1} << 21;
  constexpr int64_t kMostDepth = 4096;
  return product.batch == 1 && product.rows == 1 && product.depth <= kMostDepth &&
         product.depth * product.columns <= kMostWeights &&
         product.epilogue.activation == cuda::Activation::none;
}

cuda::Method row_method(const cuda::Product& product) {
  const auto enqueue = [product](const cuda::Gpu& gpu, const cuda::Operands& operands) {
    constexpr int kWarps = 16;
    const bool along_depth = product.right.row == 1;
    const int64_t blocks =
        cuda::ceil_divide(product.columns, along_depth ? kWarps : cuda::kWarpThreads);
    gpu.launch(
        gpu.kernel(cuda::sources::row_product, "multiply_row", product.dtype, along_depth, kWarps),
        {.blocks = cuda::block_count(blocks), .threads = {cuda::kWarpThreads, kWarps}},
        operands.left, operands.right, operands.bias, operands.residual, operands.output,
        product.columns, product.depth, product.left.column, product.right.row,
        product.right.column);
  };
  return {.name = "one row", .enqueue = enqueue};
}

class ProductKernel {
 public:
  explicit ProductKernel(PrepareContext& ctx)
      : batched_(ctx, {.bias = ctx.has_input(kBias),
                       .activation = activation_of(ctx),
                       .residual = ctx.has_input(kResidual)}) {
    if (wants_dense_inputs(ctx)) {
      decline();
    }
    if (!batched_.suits_library()) {
      return;
    }

    if (is_small_row_product(batched_.product)) {
      method_ = std::make_shared<const cuda::Method>(row_method(batched_.product));
      return;
    }

    auto& libraries = ctx.state<Libraries>();
    method_ = libraries.methods.choose(ctx, batched_.product.problem(), [&](bool many) {
      return libraries.cublas.methods(ctx, batched_.product, many);
    });
    if (method_ && method_->workspace_bytes > 0) {
      ctx.request_workspace(method_->workspace_bytes + cuda::kWorkspaceAlignment);
    }
  }

  void run(KernelContext& ctx) const {
    const auto data = [&](int input) {
      return ctx.has_input(input) ? ctx.input(input).data() : nullptr;
    };
    const cuda::Operands operands{.left = data(kLeft),
                                  .right = data(kRight),
                                  .bias = data(kBias),
                                  .residual = data(kResidual),
                                  .output = ctx.output(0).data(),
                                  .workspace = cuda::aligned_workspace(ctx.workspace())};

    const cuda::Gpu gpu(ctx);
    if (method_ && method_->accepts(operands)) {
      method_->enqueue(gpu, operands);
    } else {
      tiled_method(batched_).enqueue(gpu, operands);
    }
  }

 private:
  /// The epilogue needs them, and the library is so much faster that it pays for a copy.
  [[nodiscard]] bool wants_dense_inputs(const PrepareContext& ctx) const {
    const auto is_strided = [&](int input) {
      return ctx.has_input(input) && !ctx.input(input).is_dense();
    };
    const bool misses_library =
        kFloats.contains(batched_.product.dtype) && !batched_.suits_library();
    return is_strided(kBias) || is_strided(kResidual) ||
           (misses_library && (is_strided(kLeft) || is_strided(kRight)));
  }

  BatchedProduct batched_;
  std::shared_ptr<const cuda::Method> method_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.emplace_state<Libraries>();
  for (const char* op : {"matmul", "linear"}) {
    plugin.kernel<ProductKernel>(
        op, "cuda", {.dtypes = kNumbers, .strided = true, .priority = 1, .revision = 1});
    plugin.kernel<ProductKernel>(op, "cuda", {.dtypes = kNumbers, .revision = 1});
  }
}

}  // namespace tenon::linalg
