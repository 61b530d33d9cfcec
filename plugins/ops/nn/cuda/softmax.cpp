#include <tenon/plugin.hpp>

#include "row_teams.hpp"
#include "rows_source.hpp"

namespace tenon::nn {

using namespace sdk;

namespace {

template <bool kLogarithm>
void softmax_cuda(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const TensorView y = ctx.output(0);
  const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
  const Rows rows{.count = x.count() / x.size(axis),
                  .length = x.size(axis),
                  .inner = x.count(axis + 1, x.rank())};
  const RowTeams teams = form_teams(rows, x.dtype(), {x.data(), y.data()});

  const cuda::Gpu gpu(ctx);
  gpu.launch(
      gpu.kernel(cuda::sources::rows, "softmax", x.dtype(), teams.width, teams.kept, kLogarithm),
      teams.grid, x.data(), y.data(), rows);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.kernel("softmax", "cuda", softmax_cuda<false>, {.dtypes = kFloats});
  plugin.kernel("log_softmax", "cuda", softmax_cuda<true>, {.dtypes = kFloats});
}

}  // namespace tenon::nn
