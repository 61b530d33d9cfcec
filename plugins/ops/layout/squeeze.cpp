#include <cstdint>
#include <tenon/plugin.hpp>

#include "contents.hpp"
#include "inputs.hpp"
#include "reshape.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

/// A symbol that may be 1 leaves even the rank open, and so ends the hook.
AxisSet axes_of_size_one(const Shape& x) {
  AxisSet ones;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!surely_different(x[axis], 1) && x[axis].value() == 1) {
      ones.insert(axis, x.rank());
    }
  }
  return ones;
}

AxisSet axes_to_squeeze(ShapeContext& ctx, const Shape& x) {
  const Dims axes = list_input(ctx, 1, "axes");
  if (!all_known(axes) && std::ssize(axes) <= x.rank()) {
    ctx.set_output(0, Shape::filled(x.rank() - std::ssize(axes), Dim::unknown()));
  }

  AxisSet listed;
  for (const Dim axis : axes) {
    const int64_t index = listed.insert(axis.value(), x.rank());
    ctx.unify(x[index], 1, "only an axis of size 1 can be squeezed", index);
  }
  return listed;
}

void squeeze_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const AxisSet dropped = ctx.has_input(1) ? axes_to_squeeze(ctx, x) : axes_of_size_one(x);

  Shape squeezed;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (!dropped.contains(axis)) {
      squeezed.push_back(x[axis]);
    }
  }

  ctx.set_output(0, squeezed);
  keep_contents(ctx);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("squeeze", squeeze_shape, same_dtype)
      .doc("Removes the given axes of size 1, or else all of them.")
      .example("[[[1.], [2.]]], [0]", "[[1.], [2.]]")
      .input("x")
      .contents_input("axes")
      .optional()
      .output("squeezed")
      .view(reshape_view)
      .gradient(reshape_gradient);
}

}  // namespace tenon::layout
