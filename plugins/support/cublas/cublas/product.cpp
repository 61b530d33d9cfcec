#include "cublas/product.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <span>
#include <utility>

#include "cublas/exit_watch.hpp"

namespace tenon::cuda {
namespace {

using sdk::DType;

constexpr uint64_t kMostWorkspaceBytes = uint64_t{32} << 20U;
constexpr int kMostAlgorithms = 8;

void check_cublas(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) [[unlikely]] {
    const bool exhausted = status == CUBLAS_STATUS_ALLOC_FAILED;
    throw sdk::Failure(exhausted ? TENON_OUT_OF_MEMORY : TENON_DEVICE_ERROR,
                       sdk::to_text("cuBLASLt failed: ", cublasLtGetStatusString(status)));
  }
}

cudaDataType_t cublas_type(DType dtype) {
  if (sdk::kHalves.contains(dtype)) {
    return dtype == DType::float16 ? CUDA_R_16F : CUDA_R_16BF;
  }
  return dtype == DType::float32 ? CUDA_R_32F : CUDA_R_64F;
}

/// Matrices as the library sees them: `count` runs of `length` neighbours, `leading` apart.
struct Storage {
  int64_t length;
  int64_t count;
  int64_t leading;
  int64_t batch_stride;
  bool row_major;

  [[nodiscard]] int64_t span(int64_t batch) const {
    return ((batch - 1) * batch_stride) + ((count - 1) * leading) + length;
  }
};

std::optional<Storage> storage_of(int64_t rows, int64_t columns, const MatrixStrides& strides) {
  const auto attempt = [&](int64_t length, int64_t step, int64_t count, int64_t leading,
                           bool row_major) -> std::optional<Storage> {
    leading = count == 1 ? length : leading;
    if ((length != 1 && step != 1) || leading < length || leading > INT32_MAX ||
        strides.batch < 0) {
      return std::nullopt;
    }
    return Storage{length, count, leading, strides.batch, row_major};
  };

  const std::optional<Storage> by_rows = attempt(columns, strides.column, rows, strides.row, true);
  return by_rows ? by_rows : attempt(rows, strides.row, columns, strides.column, false);
}

/// The part of an epilogue that the library applies, which is activation(product + residual +
/// bias).
struct Fusion {
  cublasLtEpilogue_t code = CUBLASLT_EPILOGUE_DEFAULT;
  bool bias = false;
  bool residual = false;

  /// What is left to do.
  Epilogue rest;
};

Fusion fuse(const Epilogue& epilogue, DType dtype) {
  Fusion fusion{.bias = epilogue.bias, .rest = epilogue};
  fusion.rest.bias = false;

  cublasLtEpilogue_t activation = CUBLASLT_EPILOGUE_DEFAULT;
  if (epilogue.activation == Activation::none) {
    fusion.residual = std::exchange(fusion.rest.residual, false);
    if (epilogue.clips_as_relu()) {
      activation = CUBLASLT_EPILOGUE_RELU;
      fusion.rest = {};
    }
  } else if (epilogue.activation == Activation::relu) {
    activation = CUBLASLT_EPILOGUE_RELU;
    fusion.rest.activation = Activation::none;
  } else if ((epilogue.activation == Activation::gelu_tanh ||
              epilogue.activation == Activation::strict_gelu_tanh) &&
             sdk::kHalves.contains(dtype)) {
    // The library's tanh is only good to the precision of a 16-bit float.
    activation = CUBLASLT_EPILOGUE_GELU;
    fusion.rest.activation = Activation::none;
  }

  if (!epilogue.bias) {
    fusion.code = activation;
  } else if (activation == CUBLASLT_EPILOGUE_DEFAULT) {
    fusion.code = CUBLASLT_EPILOGUE_BIAS;
  } else {
    const bool is_relu = activation == CUBLASLT_EPILOGUE_RELU;
    fusion.code = is_relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_GELU_BIAS;
  }
  return fusion;
}

/// A call of the library. That is column-major, so it computes the transpose: right' left'.
class Call {
 public:
  Call(std::shared_ptr<cublasLtContext> handle, const Product& product, const Fusion& fusion,
       bool tf32)
      : handle_(std::move(handle)),
        dtype_(product.dtype),
        batch_(static_cast<int32_t>(product.batch)),
        left_(*storage_of(product.rows, product.depth, product.left)),
        right_(*storage_of(product.depth, product.columns, product.right)),
        output_{product.columns, product.rows, product.columns, product.rows * product.columns,
                true},
        fusion_(fusion),
        tf32_(tf32 && dtype_ == DType::float32) {}

  /// The alignment that every row of every operand has if the first ones do.
  [[nodiscard]] int64_t alignment() const {
    int64_t elements = kVectorBytes / element_bytes(dtype_);
    for (const Storage& storage : {left_, right_, output_}) {
      elements = std::gcd(elements, std::gcd(storage.leading, storage.batch_stride));
    }
    return elements * element_bytes(dtype_);
  }

  /// Asks for up to `results.size()` algorithms, and tells how many there are.
  int find_algorithms(std::span<cublasLtMatmulHeuristicResult_t> results) const {
    cublasLtMatmulPreferenceOpaque_t preference;
    check_cublas(cublasLtMatmulPreferenceInit(&preference));
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
      check_cublas(cublasLtMatmulPreferenceSetAttribute(&preference, name, &value, sizeof(value)));
    };

    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, kMostWorkspaceBytes);
    prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
           uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
    for (const auto name :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      prefer(name, static_cast<uint32_t>(alignment()));
    }

    // Of the bias's address, only the alignment is looked at.
    Descriptors all = describe(reinterpret_cast<const void*>(alignment()));  // NOLINT(*-int-to-ptr)
    int count = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        handle_.get(), &all.operation, &all.right, &all.left, &all.output, &all.output, &preference,
        static_cast<int>(results.size()), results.data(), &count);
    return status == CUBLAS_STATUS_SUCCESS ? count : 0;
  }

  void enqueue(const Gpu& gpu, const Operands& operands,
               const cublasLtMatmulHeuristicResult_t& algorithm) const {
    static constexpr std::array<float, 2> kFloatFactors = {0, 1};
    static constexpr std::array<double, 2> kDoubleFactors = {0, 1};
    const auto factor = [this](bool one) -> const void* {
      if (dtype_ == DType::float64) {
        return &kDoubleFactors[one ? 1 : 0];
      }
      return &kFloatFactors[one ? 1 : 0];
    };

    Descriptors all = describe(operands.bias);
    check_cublas(cublasLtMatmul(handle_.get(), &all.operation, factor(true), operands.right,
                                &all.right, operands.left, &all.left, factor(fusion_.residual),
                                fusion_.residual ? operands.residual : operands.output, &all.output,
                                operands.output, &all.output, &algorithm.algo, operands.workspace,
                                algorithm.workspaceSize, gpu.stream()));
  }

 private:
  /// They hold the bias's address, so each run has its own.
  struct Descriptors {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t left;
    cublasLtMatrixLayoutOpaque_t right;
    cublasLtMatrixLayoutOpaque_t output;
  };

  [[nodiscard]] Descriptors describe(const void* bias) const {
    Descriptors all;
    const bool wide = dtype_ == DType::float64;
    const cublasComputeType_t narrow = tf32_ ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
    check_cublas(cublasLtMatmulDescInit(&all.operation, wide ? CUBLAS_COMPUTE_64F : narrow,
                                        wide ? CUDA_R_64F : CUDA_R_32F));

    const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
      check_cublas(cublasLtMatmulDescSetAttribute(&all.operation, name, &value, sizeof(value)));
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, right_.row_major ? CUBLAS_OP_N : CUBLAS_OP_T);
    set(CUBLASLT_MATMUL_DESC_TRANSB, left_.row_major ? CUBLAS_OP_N : CUBLAS_OP_T);
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, fusion_.code);
    if (fusion_.bias) {
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, reinterpret_cast<uintptr_t>(bias));
    }

    lay_out(all.left, left_);
    lay_out(all.right, right_);
    lay_out(all.output, output_);
    return all;
  }

  void lay_out(cublasLtMatrixLayoutOpaque_t& layout, const Storage& storage) const {
    check_cublas(cublasLtMatrixLayoutInit(&layout, cublas_type(dtype_), storage.length,
                                          storage.count, storage.leading));
    if (batch_ > 1) {
      const auto set = [&](cublasLtMatrixLayoutAttribute_t name, auto value) {
        check_cublas(cublasLtMatrixLayoutSetAttribute(&layout, name, &value, sizeof(value)));
      };
      set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch_);
      set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, storage.batch_stride);
    }
  }

  std::shared_ptr<cublasLtContext> handle_;
  DType dtype_;
  int32_t batch_;
  Storage left_;
  Storage right_;
  Storage output_;
  Fusion fusion_;
  bool tf32_;
};

}  // namespace

bool Product::suits_library() const {
  return sdk::kFloats.contains(dtype) && depth > 0 &&
         std::max({batch, rows, columns, depth}) <= INT32_MAX && storage_of(rows, depth, left) &&
         storage_of(depth, columns, right);
}

Problem Product::problem() const {
  const auto text = [](const MatrixStrides& strides) {
    return sdk::tuple_text(std::array{strides.batch, strides.row, strides.column});
  };
  const int64_t bytes = element_bytes(dtype);

  return {
      .description = sdk::to_text(dtype, " product ", batch, "x", rows, "x", columns, "x", depth,
                                  " of strides ", text(left), " and ", text(right), epilogue),
      .multiplications = static_cast<double>(output().count) * static_cast<double>(depth),
      .left_bytes = storage_of(rows, depth, left)->span(batch) * bytes,
      .right_bytes = storage_of(depth, columns, right)->span(batch) * bytes,
      .output_bytes = output().count * bytes};
}

Methods Cublas::methods(const sdk::PrepareContext& ctx, const Product& product, bool many) {
  const Gpu gpu(ctx);
  std::array<cublasLtMatmulHeuristicResult_t, kMostAlgorithms> algorithms{};

  Methods found;
  for (const Fusion& fusion :
       {fuse(product.epilogue, product.dtype), Fusion{.rest = product.epilogue}}) {
    const Call call(handle_for(gpu), product, fusion, allows_tf32(ctx));
    const int count = call.find_algorithms(std::span(algorithms).first(many ? kMostAlgorithms : 1));

    for (int rank = 0; rank < count; ++rank) {
      const cublasLtMatmulHeuristicResult_t& algorithm = algorithms[rank];
      Method method{.name = sdk::to_text("cuBLASLt's choice ", rank),
                    .workspace_bytes = static_cast<int64_t>(algorithm.workspaceSize),
                    .alignment = call.alignment(),
                    .enqueue = [call, algorithm](const Gpu& where, const Operands& operands) {
                      call.enqueue(where, operands, algorithm);
                    }};
      found.push_back(followed_by(std::move(method), fusion.rest, product.output()));
    }
    if (!found.empty()) {
      break;
    }
  }
  return found;
}

std::shared_ptr<cublasLtContext> Cublas::handle_for(const Gpu& gpu) {
  const int index = gpu.device().index;
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<cublasLtContext>& handle = handles_[index];
  if (!handle) {
    cublasLtHandle_t created = nullptr;
    check_cublas(cublasLtCreate(&created));
    handle.reset(created, [index, watch = ExitWatch()](cublasLtHandle_t owned) {
      if (!watch.is_exiting()) {
        const CurrentDevice current(index);
        cublasLtDestroy(owned);
      }
    });
  }
  return handle;
}

}  // namespace tenon::cuda
