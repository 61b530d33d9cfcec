#include "conv_kernel.hpp"

#include <vector>

namespace tenon::nn {

using namespace sdk;

PackedWeight::PackedWeight(PrepareContext& ctx, const Convolution& conv, WorkspacePlan& workspace,
                           const char* key, Dim count, Packer packer)
    : packer_(packer) {
  if (!ctx.is_constant(kConvWeight)) {
    offset_ = workspace.reserve(count);
    return;
  }

  constant_ = static_cast<const float*>(ctx.pack(
      kConvWeight, key, (count * sizeof(float)).value(), [&](const TensorView& weight, void* to) {
        pack(conv, weight, static_cast<float*>(to), ctx.threads());
      }));
}

const float* PackedWeight::get(KernelContext& ctx, const Convolution& conv) const {
  if (constant_ != nullptr) {
    return constant_;
  }

  float* packed = ctx.workspace<float>() + offset_;
  pack(conv, ctx.input(kConvWeight), packed, ctx.threads());
  return packed;
}

void PackedWeight::pack(const Convolution& conv, const TensorView& weight, float* packed,
                        Threads threads) const {
  std::vector<float> dense;
  if (!weight.is_dense()) {
    dense.resize(weight.count());
    const Extents strides = dense_strides(weight.shape());
    copy_tensor(weight, {DType::float32, weight.shape(), strides, dense.data()}, threads);
  }
  packer_(conv, dense.empty() ? weight.data<float>() : dense.data(), packed, threads);
}

Convolution admit_conv(const PrepareContext& ctx, std::string_view algorithm,
                       bool (*suits)(const Convolution&)) {
  Convolution conv(ctx, ctx.input(kConvX).shape(), ctx.input(kConvWeight).shape(),
                   ctx.output(0).shape());
  const bool is_skipped =
      ctx.option("nn.conv.skip").value_or("").find(algorithm) != std::string_view::npos;
  if (ctx.input(kConvX).count() == 0 || ctx.output(0).count() == 0 || is_skipped || !suits(conv)) {
    decline();
  }
  return conv;
}

}  // namespace tenon::nn
