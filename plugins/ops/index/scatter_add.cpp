#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <numerics/precision.hpp>
#include <tenon/plugin.hpp>

#include "arrivals.hpp"
#include "indices.hpp"

namespace tenon::indexing {
namespace {

using namespace sdk;

void scatter_add_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  ctx.set_output(0, x);
  ctx.unify_input(2, taken_shape(x, ctx.input(1), ctx.attr<int64_t>("axis")),
                  "'updates' must have the shape that `take` would give");
}

void scatter_add_dtype(DTypeContext& ctx) {
  const DType dtype = promote(ctx.input(0), ctx.input(2));
  ctx.convert_input(0, dtype);
  ctx.convert_input(2, dtype);
  ctx.set_output(0, dtype);
}

void scatter_add_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.upstream());
  if (ctx.wants(2)) {
    ctx.set_gradient(2, ctx.call("take", {ctx.upstream(), ctx.input(1)}, ctx.arguments()));
  }
}

/// For a device that adds the updates in turn, and so needs more digits than the dtype has.
void scatter_add_in_float64(DecomposeContext& ctx) {
  const DType dtype = ctx.output().dtype();
  if (kFloats.contains(dtype) && dtype != DType::float64) {
    const Value x = numerics::in_dtype(ctx.input(0), DType::float64);
    const Value sums = ctx.call("scatter_add", {x, ctx.input(1), ctx.input(2)}, ctx.arguments());
    ctx.set_output(0, numerics::in_dtype(sums, dtype));
  }
}

/// Threads share out the other axes and never the indices, so each sum is made in their order.
class ScatterAddKernel {
 public:
  explicit ScatterAddKernel(PrepareContext& ctx) {
    const TensorView x = ctx.input(0);
    const int64_t axis = normalize_axis(ctx.attr<int64_t>("axis"), x.rank());
    outer_ = x.count(0, axis);
    size_ = x.size(axis);
    inner_ = x.count(axis + 1, x.rank());
    index_count_ = ctx.input(1).count();
    const Dim integers = index_count_ + Arrivals::workspace_count(index_count_, size_);
    ctx.request_workspace((integers * element_bytes(DType::int64)).value());
  }

  void run(KernelContext& ctx) const {
    resolve_indices(ctx.input(1), std::array{size_}, std::array{inner_}, ctx.workspace<int64_t>());
    copy_tensor(ctx.input(0), ctx.output(0), ctx.threads());

    // Signed integers are added as unsigned ones, and wrap.
    const DType dtype = ctx.input_dtype(0);
    visit_dtype<kUnsigned | kFloats>(kFloats.contains(dtype) ? dtype : storage_dtype(dtype),
                                     [&]<typename T>() { add_updates<T>(ctx); });
  }

 private:
  static constexpr int64_t kStripWidth = Arrivals::kStripWidth;

  template <typename T>
  void add_updates(const KernelContext& ctx) const {
    auto* offsets = ctx.workspace<int64_t>();
    const Arrivals arrivals({offsets, offsets + index_count_}, inner_, offsets + index_count_);
    const int64_t strips = ((inner_ - 1) / kStripWidth) + 1;
    const int64_t grain = grain_for(index_count_ * std::min(inner_, kStripWidth));

    ctx.threads().parallel_for(outer_ * strips, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % strips * kStripWidth;
        T* sums = ctx.output(0).data<T>() + (task / strips * size_ * inner_);
        const T* updates = ctx.input(2).data<T>() + (task / strips * index_count_ * inner_);
        arrivals.combine(sums + first, updates + first, std::min(kStripWidth, inner_ - first),
                         std::plus());
      }
    });
  }

  int64_t outer_;
  int64_t size_;
  int64_t inner_;
  int64_t index_count_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("scatter_add", scatter_add_shape, scatter_add_dtype)
      .doc("Adds updates to the parts that `take` would pick, as often as each is named.")
      .example("[1., 2., 3.], [0, 2, 0], [10., 20., 30.]", "[41., 2., 23.]")
      .input("x", kNumbers)
      .input("indices", kIndexDTypes)
      .input("updates", kNumbers)
      .output("sums")
      .attr("axis", 0)
      .gradient(scatter_add_gradient, {"indices"})
      .decompose(scatter_add_in_float64)
      .kernel<ScatterAddKernel>("cpu", {.dtypes = kNumbers});
}

}  // namespace tenon::indexing
