#include "conv_kernel.hpp"

#include <vector>

namespace tenon::nn {

using namespace sdk;

PackedWeight::PackedWeight(PrepareContext& ctx, int input, const char* key, Dim count,
                           Packer packer)
    : PackedWeight(ctx, input, count, packer) {
  if (!fresh_) {
    constant_ = ctx.pack(input, key, (count * sizeof(float)).value(), packer_for(ctx));
  }
}

PackedWeight::PackedWeight(PrepareContext& ctx, int input, Dim count, Packer packer)
    : input_(input), packer_(packer) {
  if (!ctx.is_constant(input)) {
    fresh_ = WorkspaceBuffer<float>(ctx, count);
  }
}

const float* PackedWeight::get(KernelContext& ctx) const {
  if (constant_ != nullptr) {
    return constant();
  }

  float* packed = fresh_.data(ctx);
  pack(ctx.input(input_), packed, ctx.threads());
  return packed;
}

void PackedWeight::pack(const TensorView& weight, float* packed, Threads threads) const {
  std::vector<float> dense;
  if (!weight.is_dense()) {
    dense.resize(weight.count());
    const Extents strides = dense_strides(weight.shape());
    copy_tensor(weight, {DType::float32, weight.shape(), strides, dense.data()}, threads);
  }
  packer_(Filters(weight), dense.empty() ? weight.data<float>() : dense.data(), packed, threads);
}

void PackedWeight::unpack_from(Place place, const float* packed, const TensorView& weight) {
  const Filters filters(weight);
  for (int64_t tap = 0; tap < filters.taps; ++tap) {
    float* first = weight.data<float>();
    for (int64_t axis = weight.rank() - 1, rest = tap; axis > 1; rest /= weight.size(axis--)) {
      first += rest % weight.size(axis) * weight.stride(axis);
    }

    for (int64_t filter = 0; filter < filters.count; ++filter) {
      for (int64_t channel = 0; channel < filters.channels; ++channel) {
        first[(filter * weight.stride(0)) + (channel * weight.stride(1))] =
            packed[place(filters, filter, channel, tap)];
      }
    }
  }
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
