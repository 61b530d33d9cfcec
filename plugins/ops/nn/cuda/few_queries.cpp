// Attention with shared heads, spans and selecting masks, for a decoder's few queries. More go to
// the tensor cores, or through the operator's decomposition to cuBLASLt.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <tenon/plugin.hpp>

#include "../attention/attention.hpp"
#include "cuda/gpu.hpp"
#include "few_queries_source.hpp"
#include "rows_source.hpp"

namespace tenon::nn::attention {
namespace {

// These two are as in few_queries.cuh.
struct Operand {
  const void* data = nullptr;
  std::array<int64_t, kRank> strides = {};
};

struct Attention {
  std::array<Operand, kFactor + 1> inputs;
  int64_t heads;
  int64_t group;
  int64_t queries;
  int64_t keys;
  int64_t key_features;
  int64_t value_features;
  double query_scale;
  double score_scale;
  int64_t zero_masked_rows;
  int64_t zero_hidden;
};

Extents strides_of(const TensorContext& ctx, int input) {
  const TensorView tensor = ctx.input(input);
  const TensorView query = ctx.input(kQuery);
  if (input <= kValue) {
    return Extents(tensor.strides());
  }
  if (input == kStarts || input == kStops) {
    const Extents bounds = tensor.broadcast_strides(query.shape().first(2));
    return {bounds[0], 0, bounds[1], 0};
  }
  return tensor.broadcast_strides(Extents{query.size(kBatch), query.size(kHead), query.size(kToken),
                                          ctx.input(kKey).size(kToken)});
}

Attention describe(const TensorContext& ctx) {
  const TensorView query = ctx.input(kQuery);
  const auto features = static_cast<double>(std::max<int64_t>(query.size(kFeature), 1));
  const double scale = ctx.has_attr("scale") ? ctx.attr<double>("scale") : 1 / std::sqrt(features);

  // A scale that shrinks goes into the queries, as their products with the keys might overflow.
  const bool shrinks = std::abs(scale) < 1;
  Attention call{.inputs = {},
                 .heads = query.size(kHead),
                 .group = query.size(kHead) / ctx.input(kKey).size(kHead),
                 .queries = query.size(kToken),
                 .keys = ctx.input(kKey).size(kToken),
                 .key_features = query.size(kFeature),
                 .value_features = ctx.input(kValue).size(kFeature),
                 .query_scale = shrinks ? scale : 1,
                 .score_scale = shrinks ? 1 : scale,
                 .zero_masked_rows = ctx.attr<bool>("zero_masked_rows") ? 1 : 0,
                 .zero_hidden = ctx.has_input(kVisible) && ctx.attr<bool>("zero_hidden") ? 1 : 0};
  for (int input = kQuery; input <= kFactor; ++input) {
    if (ctx.has_input(input)) {
      std::ranges::copy(strides_of(ctx, input), call.inputs[input].strides.begin());
    }
  }
  return call;
}

class FewQueriesKernel {
 public:
  explicit FewQueriesKernel(PrepareContext& ctx)
      : call_(describe(ctx)), rows_(ctx.output(0).count(kBatch, kFeature)) {
    if (call_.queries > kMostQueries || rows_ > INT32_MAX) {
      decline();
    }

    static const std::string kSource =
        std::string(cuda::sources::rows) + cuda::sources::few_queries;
    const DType dtype = ctx.input_dtype(kQuery);
    kernel_ = cuda::Gpu(ctx).kernel(kSource.c_str(), "attend_few", dtype, kWarps);
    ctx.request_workspace(rows_ * call_.keys * element_bytes(promote(dtype, DType::float32)));
  }

  void run(KernelContext& ctx) const {
    Attention call = call_;
    for (int input = kQuery; input <= kFactor; ++input) {
      call.inputs[input].data = ctx.has_input(input) ? ctx.input(input).data() : nullptr;
    }
    cuda::Gpu(ctx).launch(
        kernel_, {.blocks = cuda::block_count(rows_), .threads = kWarps * cuda::kWarpThreads}, call,
        ctx.workspace(), ctx.output(0).data());
  }

 private:
  /// Each query reads all keys for itself.
  static constexpr int64_t kMostQueries = 8;
  static constexpr unsigned kWarps = 16;

  Attention call_;
  int64_t rows_;
  cudaKernel_t kernel_ = nullptr;
};

}  // namespace

TENON_REGISTER(plugin) {
  for (const char* op : {"attention", "masked_attention"}) {
    plugin.kernel<FewQueriesKernel>(op, "cuda", {.dtypes = kFloats, .strided = true});
  }
}

}  // namespace tenon::nn::attention
