#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <string_view>
#include <tenon/plugin.hpp>
#include <type_traits>

#include "arrivals.hpp"
#include "indices.hpp"

namespace tenon::indexing {
namespace {

using namespace sdk;

void scatter_nd_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  ctx.set_output(0, x);

  const Shape indices = ctx.input(1);
  require(!indices.empty(), "'indices' needs a last axis");
  const int64_t depth = indices.back().value();
  require(depth >= 1 && depth <= x.rank(),
          "an index must have from 1 to as many parts as 'x' has axes\n", "it has ", depth,
          ", and the rank is ", x.rank());

  Shape parts = indices.without_axis(-1);
  for (const Dim size : x.slice(0, depth)) {
    require_indexable(size, parts.count());
  }
  parts.append(x.slice(depth, x.rank()));
  ctx.unify_input(2, parts, "'updates' must have the shape that `gather_nd` would give");
}

void scatter_nd_dtype(DTypeContext& ctx) {
  ctx.convert_input(2, ctx.input(0));
  same_dtype(ctx);
}

enum class Combination : uint8_t { replace, add, multiply, max, min };

Combination combination_of(const Attributes& attributes) {
  constexpr std::array<std::string_view, 5> kNames = {"replace", "add", "multiply", "max", "min"};
  const auto* name = std::ranges::find(kNames, attributes.attr<std::string_view>("combine"));
  return static_cast<Combination>(name - kNames.begin());
}

/// The greater or the lesser element. NaN propagates.
template <typename T>
T better_of(Combination combination, T old, T update) {
  const auto left = static_cast<Widened<T>>(old);
  const auto right = static_cast<Widened<T>>(update);
  const bool is_better = combination == Combination::max ? right > left : right < left;
  return is_better || std::isnan(right) ? update : old;
}

bool is_arithmetic(Combination combination) {
  return combination == Combination::add || combination == Combination::multiply;
}

/// Applies the updates in their order, so that the result does not depend on threads.
class ScatterNdKernel {
 public:
  explicit ScatterNdKernel(PrepareContext& ctx)
      : depth_(ctx.input(1).size(-1)),
        part_count_(ctx.input(1).count() / depth_),
        part_length_(ctx.input(0).count(depth_, ctx.input(0).rank())) {
    const Dim chains = Arrivals::workspace_count(part_count_, ctx.input(0).count(0, depth_));
    const Dim integers = part_count_ + (is_arithmetic(combination_of(ctx)) ? chains : 0);
    ctx.request_workspace((integers * element_bytes(DType::int64)).value());
  }

  void run(KernelContext& ctx) const {
    const TensorView result = ctx.output(0);
    const Extents strides = dense_strides(result.shape());
    auto* offsets = ctx.workspace<int64_t>();
    resolve_indices(ctx.input(1), result.shape().first(depth_), Ints(strides).first(depth_),
                    offsets);
    copy_tensor(ctx.input(0), result, ctx.threads());

    const Combination combination = combination_of(ctx);
    if (is_arithmetic(combination)) {
      accumulate(ctx, combination == Combination::add);
      return;
    }
    visit_dtype(result.dtype(), [&]<typename T>() {
      const T* updates = ctx.input(2).data<T>();
      for (int64_t part = 0; part < part_count_; ++part, updates += part_length_) {
        T* target = result.data<T>() + offsets[part];
        if (combination == Combination::replace) {
          std::copy_n(updates, part_length_, target);
        } else {
          std::transform(target, target + part_length_, updates, target,
                         [=](T old, T update) { return better_of(combination, old, update); });
        }
      }
    });
  }

 private:
  /// Signed integers are combined as unsigned ones, and wrap.
  void accumulate(const KernelContext& ctx, bool adds) const {
    auto* offsets = ctx.workspace<int64_t>();
    const Arrivals arrivals({offsets, offsets + part_count_}, part_length_, offsets + part_count_);

    const DType dtype = ctx.input_dtype(0);
    visit_dtype<kAllDTypes.without(kSigned)>(
        kSigned.contains(dtype) ? storage_dtype(dtype) : dtype, [&]<typename T>() {
          for (int64_t first = 0; first < part_length_; first += Arrivals::kStripWidth) {
            arrivals.combine(
                ctx.output(0).data<T>() + first, ctx.input(2).data<T>() + first,
                std::min(Arrivals::kStripWidth, part_length_ - first),
                [adds](auto total, auto update) { return adds ? total + update : total * update; });
          }
        });
  }

  int64_t depth_;
  int64_t part_count_;
  int64_t part_length_;
};

/// Works out which share of the gradient at its place each operand gets.
void scatter_nd_gradient(GradientContext& ctx) {
  const Value x = ctx.input(0);
  const Value updates = ctx.input(2);
  const Value zero = ctx.scalar(0, x.dtype());
  const auto gather = [&](Value from) { return ctx.call("gather_nd", {from, ctx.input(1)}); };
  const auto scatter = [&](Value into, Value parts, const char* combine) {
    return ctx.call("scatter_nd", {into, ctx.input(1), parts}, {{"combine", combine}});
  };
  const auto where_equal = [&](Value left, Value right, Value gradient) {
    return ctx.call("where", {ctx.call("equal", {left, right}), gradient, zero});
  };
  const Value no_counts = ctx.call("zeros_like", {x}, {{"dtype", DType::int64}});
  const Value arriving = gather(ctx.upstream());

  const Combination combination = combination_of(ctx);
  if (combination == Combination::add) {
    ctx.set_gradient(0, ctx.upstream());
    ctx.set_gradient(2, arriving);
    return;
  }
  if (combination == Combination::multiply) {
    // The product of the other factors, found without dividing by a 0.
    const Value is_zero = ctx.call("equal", {updates, zero});
    const Value zeros = ctx.call("cast", {is_zero}, {{"dtype", DType::int64}});
    const Value others = gather(scatter(x, updates + is_zero, "multiply")) / (updates + is_zero);
    ctx.set_gradient(0, scatter(ctx.upstream(), updates, "multiply"));
    ctx.set_gradient(
        2, where_equal(gather(scatter(no_counts, zeros, "add")), zeros, arriving * others));
    return;
  }

  // One operand wins each place: the last update that gives the result, or else x.
  const Value ones = ctx.call("ones_like", {updates}, {{"dtype", DType::int64}});
  const Value flat = ctx.call("cumsum", {ctx.call("reshape", {ones}, {{"shape", {-1}}})});
  const Value numbers = ctx.call("reshape", {flat, ctx.call("shape", {updates})});
  const Value claims = combination == Combination::replace
                           ? numbers
                           : numbers * ctx.call("equal", {gather(ctx.output()), updates});
  const Value winners = scatter(no_counts, claims, "max");
  ctx.set_gradient(0, where_equal(winners, no_counts, ctx.upstream()));
  ctx.set_gradient(2, where_equal(gather(winners), numbers, arriving));
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("scatter_nd", scatter_nd_shape, scatter_nd_dtype)
      .doc(
          "Copies a tensor, and combines updates in turn with the parts that `gather_nd` would "
          "pick.")
      .example("[[1., 2.], [3., 4.]], [[1, 0], [0, 1]], [30., 20.]", "[[1., 20.], [30., 4.]]")
      .input("x")
      .input("indices", kIndexDTypes)
      .input("updates")
      .output("scattered")
      .attr("combine", "replace")
      .choices("replace|add|multiply|max|min")
      .gradient(scatter_nd_gradient, {"x", "indices", "updates", "scattered"})
      .kernel<ScatterNdKernel>("cpu");
}

}  // namespace tenon::indexing
