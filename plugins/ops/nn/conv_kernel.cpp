#include "conv_kernel.hpp"

#include <algorithm>
#include <vector>

#include "gemm/gemm.hpp"

namespace tenon::nn {

using namespace sdk;

PackedWeight::PackedWeight(PrepareContext& ctx, int input, const char* key, Dim count,
                           Packer packer)
    : input_(input), packer_(packer) {
  if (!ctx.is_constant(input)) {
    fresh_ = WorkspaceBuffer<float>(ctx, count);
    return;
  }

  constant_ = static_cast<const float*>(ctx.pack(
      input, key, (count * sizeof(float)).value(), [&](const TensorView& weight, void* to) {
        pack(weight, static_cast<float*>(to), ctx.threads());
      }));
}

const float* PackedWeight::get(KernelContext& ctx) const {
  if (constant_ != nullptr) {
    return constant_;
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

void pack_filter_panels(Filters filters, const float* weight, float* packed, Threads threads) {
  const int64_t width = gemm::panel_width();
  const int64_t taps = filters.taps;
  const int64_t depth = taps * filters.channels;

  // A band of channels is transposed as it lies in memory, and its rows then go to their taps.
  constexpr int64_t kBandChannels = 16;
  const auto pack_panels = [&](int64_t begin, int64_t end) {
    std::vector<float> band(std::min(kBandChannels, filters.channels) * taps * width);
    for (int64_t filter = begin * width; filter < end * width; filter += width) {
      for (int64_t first = 0; first < filters.channels; first += kBandChannels) {
        const int64_t rows = std::min(kBandChannels, filters.channels - first) * taps;
        gemm::pack({.data = weight + (filter * depth) + (first * taps),
                    .rows = rows,
                    .columns = std::min(width, filters.count - filter),
                    .row_stride = 1,
                    .column_stride = depth},
                   band.data());
        for (int64_t row = 0; row < rows; ++row) {
          const int64_t place = (row % taps * filters.channels) + first + (row / taps);
          std::copy_n(&band[row * width], width, packed + (filter * depth) + (place * width));
        }
      }
    }
  };
  threads.parallel_for(ceil_divide(filters.count, width).value(), grain_for(depth * width),
                       pack_panels);
}

PackedWeight filter_panels(PrepareContext& ctx, int input) {
  const Filters filters(ctx.input(input));
  const int64_t count = gemm::packed_count(filters.taps * filters.channels, filters.count);
  return {ctx, input, "conv gemm", count, pack_filter_panels};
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
