#include <cstdint>
#include <tenon/plugin.hpp>

#include "contents.hpp"
#include "inputs.hpp"
#include "reshape.hpp"

namespace tenon::layout {
namespace {

using namespace sdk;

void expand_dims_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const Dims axes = list_input(ctx, 1, "axes");
  const int64_t rank = x.rank() + std::ssize(axes);
  if (!all_known(axes)) {
    ctx.set_output(0, Shape::filled(rank, Dim::unknown()));
    return;
  }

  AxisSet added;
  for (const Dim axis : axes) {
    added.insert(axis.value(), rank);
  }

  Shape expanded;
  int64_t next = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    expanded.push_back(added.contains(axis) ? Dim(1) : x[next++]);
  }

  ctx.set_output(0, expanded);
  keep_contents(ctx);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("expand_dims", expand_dims_shape, same_dtype)
      .doc("Adds axes of size 1, at the given places of the result.")
      .example("[1., 2.], [0, -1]", "[[[1.], [2.]]]")
      .input("x")
      .contents_input("axes")
      .output("expanded")
      .view(reshape_view)
      .gradient(reshape_gradient);
}

}  // namespace tenon::layout
