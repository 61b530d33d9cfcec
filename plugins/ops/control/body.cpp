#include "body.hpp"

#include <algorithm>

namespace tenon::control {

PartialShape common_shape(const PartialShape& first, const PartialShape& second) {
  if (!first || !second || first->rank() != second->rank()) {
    return std::nullopt;
  }

  Shape common = *first;
  for (int64_t axis = 0; axis < common.rank(); ++axis) {
    if (!surely_equal(common[axis], (*second)[axis])) {
      common[axis] = Dim::unknown();
    }
  }
  return common;
}

bool may_match(const Shape& first, const Shape& second) {
  return std::ranges::equal(first, second,
                            [](Dim one, Dim other) { return !surely_different(one, other); });
}

Value or_zeros_like(Value gradient, Value like) {
  return gradient ? gradient : like.owner().call("zeros_like", {like});
}

void require_same_dtypes(std::span<const DType> before, std::span<const DType> after) {
  for (size_t state = 0; state < before.size(); ++state) {
    require(before[state] == after[state], "the body must keep the dtypes of its states\nstate ",
            state, ": ", after[state], " is not ", before[state]);
  }
}

Value stack_items(const DecomposeContext& ctx, int output, const Values& items, int64_t axis) {
  if (!items.empty()) {
    const Shape first = items.front().shape();
    for (const Value item : items) {
      require(std::ranges::equal(item.shape().extents(), first.extents()),
              "an item must keep its shape from step to step, and so must a state that is "
              "differentiated in a graph\n",
              item.shape(), " is not ", first);
    }
    return ctx.call("stack", items, {{"axis", axis}});
  }

  const Value type = ctx.output(output);
  Extents sizes;
  for (const Dim size : type.has_rank() ? type.shape() : Shape{0}) {
    sizes.push_back(size.is_known() ? size.value() : 0);
  }
  return ctx.call("zeros", {ctx.integers(sizes)}, {{"dtype", type.dtype()}});
}

}  // namespace tenon::control
