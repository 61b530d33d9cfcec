#include <algorithm>

#include "integer_product.hpp"
#include "integer_schema.hpp"

namespace tenon::quant {
namespace {

void quantized_matmul_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(kX);
  const Shape weight = ctx.input(kWeight);
  require(x.rank() > 0 && weight.rank() > 0, "'x' and 'weight' must have at least one axis");
  ctx.unify(x.at(-1), weight.at(weight.rank() == 1 ? -1 : -2),
            "'weight' must have one row for each column of 'x'");

  const auto batch = [](const Shape& shape) {
    return shape.slice(0, std::max<int64_t>(shape.rank() - 2, 0));
  };
  Shape y = ctx.broadcast(batch(x), batch(weight));
  if (x.rank() > 1) {
    y.push_back(x.at(-2));
  }
  if (weight.rank() > 1) {
    y.push_back(weight.at(-1));
  }
  ctx.set_output(0, y);

  // One element serves a product of any rank.
  const auto fit = [&](int input, const Shape& target, const char* rule) {
    if (ctx.has_input(input) && ctx.has_rank(input) && !ctx.input(input).count().is(1)) {
      unify_broadcast(ctx, input, target, rule);
    }
  };
  fit(kXZero, x.with_size(-1, 1), "'x_zero' must have one element, or one for each row");
  fit(kWeightZero, weight.with_size(weight.rank() == 1 ? -1 : -2, 1),
      "'weight_zero' must have one element, or one for each column");
  fit(kOffset, y, "'offset' must broadcast to the product's shape");
  fit(kScale, y, "'scale' must broadcast to the product's shape");
  fit(kBias, y, "'bias' must broadcast to the product's shape");
  unify_count(ctx, kYZero, 1, "'y_zero' must have one element");
}

void quantized_matmul_decomposition(DecomposeContext& ctx) {
  Values inputs = product_inputs(ctx);
  for (int index = kXZero; index < kProductInputCount; ++index) {
    if (inputs[index] && inputs[index].shape().count().is(1)) {
      inputs[index] = in_shape(inputs[index], {});
    }
  }

  const Value sums =
      ctx.call("matmul", {centred(inputs[kX], inputs[kXZero], DType::int32),
                          centred(inputs[kWeight], inputs[kWeightZero], DType::int32)});
  ctx.set_output(0, finish_sums(sums, inputs));
}

/// Declines unless there is one matrix of weights, or one for each matrix of `x`.
ProductGeometry matmul_geometry(const PrepareContext& ctx) {
  const TensorView x = ctx.input(kX);
  const TensorView weight = ctx.input(kWeight);
  if (weight.rank() < 2 || x.count() == 0) {
    decline();
  }

  const int64_t groups = weight.count(0, weight.rank() - 2);
  const bool is_paired =
      x.rank() == weight.rank() &&
      std::ranges::equal(x.shape().first(x.rank() - 2), weight.shape().first(weight.rank() - 2));
  if (groups != 1 && !is_paired) {
    decline();
  }
  for (int index = kXZero; index < kProductInputCount; ++index) {
    const int64_t count = ctx.has_input(index) ? ctx.input(index).count() : 1;
    if (count != 1 && (index == kXZero || count != ctx.input(index).size(-1))) {
      decline();
    }
  }

  const int64_t depth = x.size(-1);
  const int64_t rows = x.count() / depth / groups;
  const int64_t columns = weight.size(-1);
  ProductGeometry geometry{.weights = {.has_filters = false,
                                       .groups = groups,
                                       .columns = columns,
                                       .segment_count = 1,
                                       .segment_length = depth,
                                       .panel_width = choose_routines(ctx).panel_width},
                           .row_starts = std::vector<int64_t>(rows),
                           .segment_starts = {0},
                           .x_group_stride = rows * depth,
                           .output_row_stride = columns,
                           .output_group_stride = rows * columns,
                           .parameter_group_stride = 0,
                           .is_depthwise = false};
  for (int64_t row = 0; row < rows; ++row) {
    geometry.row_starts[row] = row * depth;
  }
  return geometry;
}

class QuantizedMatmul {
 public:
  explicit QuantizedMatmul(PrepareContext& ctx)
      : product_(ctx, matmul_geometry(ctx)),
        x_(ctx, Extents(ctx.input(kX).shape()), Shape::filled(ctx.input(kX).rank(), 0).extents(),
           ctx.input(kX).size(-1) % kWordBytes == 0 ? 0 : kWordBytes) {}

  void run(KernelContext& ctx) const { product_.run(ctx, x_.data(ctx)); }

 private:
  IntegerProduct product_;
  StagedBytes x_;
};

}  // namespace

TENON_REGISTER(plugin) {
  add_product_slots(plugin.op("quantized_matmul", quantized_matmul_shape, product_dtype))
      .doc(
          "Computes (x - x_zero) @ (weight - weight_zero) + offset exactly, in int32. With `scale` "
          "it gives that times `scale` plus `bias` in float32, and with `y_zero` it quantises this "
          "in steps of 1.")
      .example("uint8([[3, 255]]), int8([[1, -2], [127, 0]]), uint8(1)", "int32([[32260, -4]])")
      .decompose(quantized_matmul_decomposition)
      .kernel<QuantizedMatmul>("cpu", {.strided = true});
}

}  // namespace tenon::quant
