#include <algorithm>
#include <array>
#include <cstdint>
#include <tenon/plugin.hpp>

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
    ctx.request_workspace(index_count_ * element_bytes(DType::int64));
  }

  void run(KernelContext& ctx) const {
    resolve_indices(ctx.input(1), std::array{size_}, std::array{inner_}, ctx.workspace<int64_t>());
    copy_tensor(ctx.input(0), ctx.output(0), ctx.threads());

    // Signed integers are added as unsigned ones, and wrap.
    const DType dtype = ctx.input_dtype(0);
    visit_dtype<kUnsigned | DType::float32 | DType::float64>(
        kFloats.contains(dtype) ? dtype : storage_dtype(dtype),
        [&]<typename T>() { add_updates<T>(ctx); });
  }

 private:
  static constexpr int64_t kStripWidth = 256;

  template <typename T>
  void add_updates(const KernelContext& ctx) const {
    const int64_t* offsets = ctx.workspace<int64_t>();
    const int64_t strips = ((inner_ - 1) / kStripWidth) + 1;
    const int64_t grain = grain_for(index_count_ * std::min(inner_, kStripWidth));

    ctx.threads().parallel_for(outer_ * strips, grain, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t first = task % strips * kStripWidth;
        const int64_t last = std::min(first + kStripWidth, inner_);
        T* sums = ctx.output(0).data<T>() + (task / strips * size_ * inner_);
        const T* updates = ctx.input(2).data<T>() + (task / strips * index_count_ * inner_);

        for (int64_t index = 0; index < index_count_; ++index, updates += inner_) {
          T* row = sums + offsets[index];
          for (int64_t column = first; column < last; ++column) {
            row[column] += updates[column];
          }
        }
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
      .decompose(compute_in_float32)
      .kernel<ScatterAddKernel>("cpu", {.dtypes = kNumbers.without(kHalves)});
}

}  // namespace tenon::indexing
