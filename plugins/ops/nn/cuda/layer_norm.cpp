#include <tenon/plugin.hpp>

#include "row_teams.hpp"
#include "rows_source.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

template <bool kCenters>
void layer_norm_cuda(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const void* scale = ctx.has_input(1) ? ctx.input(1).data() : nullptr;
  const void* bias = ctx.has_input(2) ? ctx.input(2).data() : nullptr;
  const TensorView y = ctx.output(0);

  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  const Rows rows{.count = x.count(0, axis), .length = x.count(axis, x.rank())};
  const RowTeams teams = form_teams(rows, x.dtype(), {x.data(), scale, bias, y.data()});

  const cuda::Gpu gpu(ctx);
  gpu.launch(
      gpu.kernel(cuda::sources::rows, "layer_norm", x.dtype(), teams.width, teams.kept, kCenters),
      teams.grid, x.data(), scale, bias, y.data(), rows, ctx.attr<double>("epsilon"));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("layer_norm", "cuda", layer_norm_cuda<true>, {.dtypes = kFloats});
  plugin.kernel("rms_norm", "cuda", layer_norm_cuda<false>, {.dtypes = kFloats});
}

}  // namespace tenon::nn
