// Every reduction is the one kernel, with its own rule.

#include <cstdint>
#include <tenon/plugin.hpp>

#include "../listed_axes.hpp"
#include "reduction.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

constexpr char kSum[] = "Sum";
constexpr char kMean[] = "Mean";
constexpr char kProduct[] = "Product";
constexpr char kGreatest[] = "Greatest";
constexpr char kLeast[] = "Least";
constexpr char kPositionOfGreatest[] = "PositionOfGreatest";
constexpr char kPositionOfLeast[] = "PositionOfLeast";

AxisSet named_axis(const TensorContext& ctx) {
  const int64_t rank = ctx.input(0).rank();
  if (!ctx.has_attr("axis")) {
    return AxisSet::all(rank);
  }

  AxisSet axes;
  axes.insert(ctx.attr<int64_t>("axis"), rank);
  return axes;
}

template <const char* kRule, AxisSet (*kAxes)(const TensorContext&) = listed_axes>
struct ReductionKernel : Reduction {
  explicit ReductionKernel(PrepareContext& ctx) : Reduction(ctx, kRule, kAxes(ctx)) {}
};

}  // namespace

TENON_REGISTER(plugin) {
  constexpr KernelOptions kStrided{.strided = true};
  plugin.kernel<ReductionKernel<kSum>>("sum", "cuda", kStrided);
  plugin.kernel<ReductionKernel<kMean>>("mean", "cuda", kStrided);
  plugin.kernel<ReductionKernel<kProduct>>("prod", "cuda", kStrided);
  plugin.kernel<ReductionKernel<kGreatest>>("max", "cuda", kStrided);
  plugin.kernel<ReductionKernel<kLeast>>("min", "cuda", kStrided);
  plugin.kernel<ReductionKernel<kGreatest>>("any", "cuda", kStrided);
  plugin.kernel<ReductionKernel<kLeast>>("all", "cuda", kStrided);
  plugin.kernel<ReductionKernel<kPositionOfGreatest, named_axis>>("argmax", "cuda", kStrided);
  plugin.kernel<ReductionKernel<kPositionOfLeast, named_axis>>("argmin", "cuda", kStrided);
}

}  // namespace tenon::reduce
