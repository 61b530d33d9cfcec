#include <cstring>
#include <tenon/plugin.hpp>
#include <vector>

using namespace tenon::sdk;

namespace {

void keep_rows_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  require(x.rank() >= 1, "'x' needs an axis of rows");
  const Dim rows = ctx.unify_input(1, {x[0]}, "'scores' needs one element per row")[0];
  ctx.set_output(0, x.with_size(0, ctx.data_dependent_size(rows)));
}

void keep_rows_cpu(KernelContext& ctx) {
  const TensorView x = ctx.input(0);
  const auto threshold = ctx.attr<double>("threshold");

  std::vector<int64_t> rows;
  for (int64_t row = 0; row < x.size(0); ++row) {
    if (ctx.input(1).item<double>(row) > threshold) {
      rows.push_back(row);
    }
  }

  Extents shape(x.shape());
  shape[0] = std::ssize(rows);
  const TensorView kept = ctx.allocate_output(0, shape);

  const int64_t row_bytes = x.count(1, x.rank()) * element_bytes(x.dtype());
  for (int64_t place = 0; place < shape[0] && row_bytes > 0; ++place) {
    std::memcpy(kept.data() + (place * row_bytes), x.data() + (rows[place] * row_bytes), row_bytes);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("acme.keep_rows", keep_rows_shape, same_dtype)
      .doc("Keeps the rows whose score is above a threshold.")
      .example("[[1., 2.], [3., 4.]], [0.25, 0.75], threshold=0.5", "[[3., 4.]]")
      .input("x")
      .input("scores", kFloats)
      .output("kept")
      .attr("threshold", 0.0)
      .data_dependent()
      .kernel("cpu", keep_rows_cpu);
}
