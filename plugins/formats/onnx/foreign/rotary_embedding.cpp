#include <algorithm>
#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

/// The shape of `x` with its heads on an axis of their own, and which axis that is.
struct HeadLayout {
  HeadLayout(const Attributes& call, const Shape& x) : shape(x), head_axis(x.rank() == 4 ? 1 : 2) {
    require(x.rank() == 3 || x.rank() == 4,
            "'x' must have the axes (batch, heads, tokens, features) or (batch, tokens, features)");
    if (x.rank() == 3) {
      const auto heads = call.attr<int64_t>("heads");
      require(heads > 0, "'heads' must be given if 'x' has rank 3");
      shape = Shape{x[0], x[1], heads, floor_divide(x[2], heads)};
    }

    const auto given = call.attr<int64_t>("rotated");
    rotated = given == 0 ? shape.back() : Dim(given);
  }

  Shape shape;
  int64_t head_axis;
  Dim rotated;
};

void rotary_embedding_shape(ShapeContext& ctx) {
  same_shape(ctx);
  const Shape x = ctx.input(0);
  const HeadLayout layout(ctx, x);
  if (x.rank() == 3) {
    ctx.unify(x[2], layout.shape[2] * layout.shape[3], "the features must divide into 'heads'");
  }

  const Dim pairs = floor_divide(layout.rotated, 2);
  ctx.unify(layout.rotated, 2 * pairs, "an even number of features must be rotated");
  require(!surely_less(layout.shape.back(), layout.rotated), "'rotated' exceeds a head's features");

  constexpr const char* kRule = "'cos' and 'sin' must have the shape (batch or 1, tokens, pairs)";
  const Dim batch = surely_different(ctx.input(1).at(0), 1) ? x[0] : ctx.input(1).at(0);
  const Dim tokens = layout.shape.without_axis(layout.head_axis)[1];
  ctx.unify_input(2, ctx.unify_input(1, {batch, tokens, pairs}, kRule), kRule);
}

void rotary_embedding_decomposition(DecomposeContext& ctx) {
  if (kHalves.contains(ctx.input(0).dtype())) {
    compute_in_float32(ctx);
    return;
  }

  const HeadLayout layout(ctx, ctx.input(0).shape());
  const Value heads = ctx.call("reshape", {ctx.input(0), ctx.sizes(layout.shape)});
  const auto features = [&](int64_t start, int64_t stop, int64_t step) {
    return ctx.call("slice", {heads},
                    {{"starts", {start}}, {"stops", {stop}}, {"axes", {-1}}, {"steps", {step}}});
  };

  const bool interleaved = ctx.attr<bool>("interleaved");
  const int64_t rotated = layout.rotated.value();
  const Value real = interleaved ? features(0, rotated, 2) : features(0, rotated / 2, 1);
  const Value imaginary = interleaved ? features(1, rotated, 2) : features(rotated / 2, rotated, 1);
  const Value cos = ctx.call("expand_dims", {ctx.input(1)}, {{"axes", {layout.head_axis}}});
  const Value sin = ctx.call("expand_dims", {ctx.input(2)}, {{"axes", {layout.head_axis}}});

  const Value pairs =
      ctx.call("stack", {(real * cos) - (imaginary * sin), (real * sin) + (imaginary * cos)},
               {{"axis", interleaved ? -1 : -2}});
  const Value turned = ctx.call("reshape", {pairs, ctx.sizes(layout.shape.with_size(-1, rotated))});
  const Value whole = ctx.call("concat", {turned, features(rotated, INT64_MAX, 1)}, {{"axis", -1}});
  ctx.set_output(0, ctx.call("reshape", {whole, ctx.call("shape", {ctx.input(0)})}));
}

/// One token's cosines and sines.
struct Turn {
  const float* cos;
  const float* sin;
  int64_t pairs;
  bool is_interleaved;

  /// Turns the first features of a head.
  void apply(const float* x, float* y) const {
    if (is_interleaved) {
      apply<2>(x, y, 1);
    } else {
      apply<1>(x, y, pairs);
    }
  }

  template <int64_t kStep>
  void apply(const float* x, float* __restrict y, int64_t apart) const {
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const float real = x[pair * kStep];
      const float imaginary = x[(pair * kStep) + apart];
      y[pair * kStep] = (real * cos[pair]) - (imaginary * sin[pair]);
      y[(pair * kStep) + apart] = (real * sin[pair]) + (imaginary * cos[pair]);
    }
  }
};

/// It reads `x` where it lies, which is mostly in a wider projection.
class RotationKernel {
 public:
  explicit RotationKernel(PrepareContext& ctx) {
    if (ctx.input(0).stride(-1) != 1 || ctx.input(1).stride(-1) != 1 ||
        ctx.input(2).stride(-1) != 1) {
      decline();
    }

    const HeadLayout layout(ctx, Shape::of(ctx.raw_input(0)));
    const Extents sizes = layout.shape.extents();
    token_axis_ = layout.head_axis == 1 ? 2 : 1;
    heads_ = sizes[layout.head_axis];
    features_ = sizes.back();
    rotated_ = layout.rotated.value();
  }

  void run(KernelContext& ctx) const {
    const TensorView x = ctx.input(0);
    const TensorView y = ctx.output(0);
    const int64_t tokens = x.size(token_axis_);
    const bool is_interleaved = ctx.attr<bool>("interleaved");
    const auto row_of = [&](const TensorView& tensor, int64_t axis, int64_t item) {
      const int64_t batch = tensor.size(0) == 1 ? 0 : item / tokens;
      return tensor.data<float>() + (batch * tensor.stride(0)) +
             (item % tokens * tensor.stride(axis));
    };
    const auto head_stride = [&](const TensorView& tensor) {
      return tensor.rank() == 3 ? features_ : tensor.stride(1);
    };

    const auto rotate_tokens = [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) {
        const Turn turn{.cos = row_of(ctx.input(1), 1, item),
                        .sin = row_of(ctx.input(2), 1, item),
                        .pairs = rotated_ / 2,
                        .is_interleaved = is_interleaved};
        const float* from = row_of(x, token_axis_, item);
        float* to = row_of(y, token_axis_, item);
        for (int64_t head = 0; head < heads_; ++head) {
          turn.apply(from, to);
          std::copy(from + rotated_, from + features_, to + rotated_);
          from += head_stride(x);
          to += head_stride(y);
        }
      }
    };
    ctx.threads().parallel_for(x.size(0) * tokens, grain_for(heads_ * features_), rotate_tokens);
  }

 private:
  int64_t token_axis_;
  int64_t heads_;
  int64_t features_;
  int64_t rotated_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.rotary_embedding", rotary_embedding_shape, promote_inputs)
      .doc(
          "Turns pairs of each head's first `rotated` features, or of all, by each token's angles.")
      .example("[[[[1., 2.]]]], [[[0.]]], [[[1.]]]", "[[[[-2., 1.]]]]")
      .input("x", kFloats)
      .input("cos", kFloats)
      .input("sin", kFloats)
      .output("y")
      .attr("heads", 0)
      .range(0)
      .attr("rotated", 0)
      .range(0)
      .attr("interleaved", false)
      .decompose(rotary_embedding_decomposition)
      .kernel<RotationKernel>("cpu", {.dtypes = DType::float32, .strided = true});
}

}  // namespace tenon::onnx_format
