#include "reshape.hpp"

#include <algorithm>
#include <cstdint>

#include "contents.hpp"
#include "inputs.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

constexpr const char* kKeepsCount = "the shape must keep the number of elements";

/// The size that makes the `given` ones hold all elements of `x`. Sizes on both sides cancel before
/// anything is multiplied, so that a 0 among them does not hide the rest.
Dim missing_size(const Shape& x, const Shape& given) {
  Shape dividend = x;
  Shape divisor = given;
  for (Dim& size : divisor) {
    Dim* twin = std::ranges::find_if(dividend, [&](Dim own) { return surely_equal(own, size); });
    if (twin != dividend.end()) {
      *twin = 1;
      size = 1;
    }
  }

  const Dim total = dividend.count();
  const Dim part = divisor.count();
  if (!total.is_known() || !part.is_known()) {
    // A symbol may yet turn out to be a 0 that cancels.
    const bool may_cancel = part.is(0) || (total.is(0) && !surely_less(0, part));
    return may_cancel ? Dim::unknown() : floor_divide(total, part);
  }

  const bool divides = !part.is(0) && total.value() % part.value() == 0;
  require(divides || !(x.count().is(0) && given.count().is(0)),
          "-1 is ambiguous beside a size of 0\nthe other sizes are ", given);
  require(divides, kKeepsCount, "\n", x.count(), " is no multiple of ", given.count());
  return floor_divide(total, part);
}

/// The sizes that a call asks for, with an unknown in place of each that is or may be -1.
struct RequestedShape {
  Shape sizes;
  int open_count = 0;
  int64_t open_axis = -1;
  bool has_wildcard = false;
};

RequestedShape requested_shape(const ShapeContext& ctx) {
  RequestedShape request;
  for (const Dim size : list_input(ctx, 1, "shape")) {
    require(!surely_less(size, -1), "'shape' may hold no negative number but -1\nit holds ", size);
    require(!(size.is(-1) && request.has_wildcard), "'shape' may hold only one -1");
    request.has_wildcard = request.has_wildcard || size.is(-1);

    const bool is_open = bounds_of(size).lowest < 0;
    if (is_open) {
      ++request.open_count;
      request.open_axis = request.sizes.rank();
    }
    request.sizes.push_back(is_open ? Dim::unknown() : size);
  }
  return request;
}

void reshape_shape(ShapeContext& ctx) {
  RequestedShape request = requested_shape(ctx);

  if (ctx.has_rank(0) && request.open_count == 0) {
    ctx.unify(ctx.input(0).count(), request.sizes.count(), kKeepsCount);
  } else if (ctx.has_rank(0) && request.open_count == 1) {
    // Unless the others hold nothing, just one size fits, whether it was written out or as -1.
    const Shape others = request.sizes.without_axis(request.open_axis);
    if (request.has_wildcard || surely_less(0, others.count())) {
      request.sizes[request.open_axis] = missing_size(ctx.input(0), others);
    }
  }

  ctx.set_output(0, request.sizes);
  keep_contents(ctx);
}

}  // namespace

std::optional<Extents> reshaped_strides(Ints shape, Ints strides, Ints target) {
  // Each axis of the loop is a run of evenly spaced elements. A new axis must lie within one.
  const StridedLoop runs(shape, {strides});
  int64_t run = runs.shape().size() - 1;
  int64_t covered = 1;

  Extents result(target);
  for (int64_t axis = result.size() - 1; axis >= 0; --axis) {
    if (covered == runs.shape()[run] && run > 0) {
      --run;
      covered = 1;
    }
    result[axis] = runs.stride(0, run) * covered;
    covered *= target[axis];
    if (covered > runs.shape()[run]) {
      return std::nullopt;
    }
  }
  return result;
}

void reshape_view(ViewContext& ctx) {
  const TensorView x = ctx.input(0);
  const Ints target = ctx.output(0).shape();

  if (x.is_dense()) {
    ctx.set_view(0, dense_strides(target));
  } else if (const auto strides = reshaped_strides(x.shape(), x.strides(), target)) {
    ctx.set_view(0, *strides);
  }
}

void reshape_gradient(GradientContext& ctx) {
  ctx.set_gradient(0, ctx.call("reshape", {ctx.upstream(), ctx.call("shape", {ctx.input(0)})}));
}

TENON_REGISTER(plugin) {
  plugin.op("reshape", reshape_shape, same_dtype)
      .doc("Gives the elements a new shape, in which one size may be -1 for whatever is left.")
      .example("[1., 2., 3., 4., 5., 6.], [2, -1]", "[[1., 2., 3.], [4., 5., 6.]]")
      .input("x")
      .contents_input("shape")
      .output("reshaped")
      .view(reshape_view)
      .gradient(reshape_gradient);
}

}  // namespace tenon::layout
