// A product with weights of 4 bits, two to a byte, each less a zero point and times its row's
// scale.
#include <vector>

#include "mistake.hpp"

using namespace tenon::sdk;

namespace {

void nibble_product_shape(ShapeContext& ctx) {
  const Shape x = ctx.input(0);
  const Shape weight = ctx.input(1);
  require(x.rank() == 2 && weight.rank() == 2, "it takes matrices");
  ctx.unify(x[1], weight[1] * 2, "a byte holds two weights");
  ctx.unify_input(2, {weight[0]}, "each row needs a scale");
  ctx.set_output(0, {x[0], weight[0]});
}

void expand_nibbles(const uint8_t* bytes, int64_t count, int zero_point, float* weights) {
  for (int64_t index = 0; index < count; ++index) {
    weights[index] =
        static_cast<float>(((bytes[index / 2] >> (4 * (index % 2))) & 15) - zero_point);
  }
}

class NibbleProduct {
 public:
  explicit NibbleProduct(PrepareContext& ctx)
      : depth_(ctx.input(0).size(1)),
        zero_point_(ctx.attr<int>("zero_point")),
        row_(ctx, depth_, ctx.threads().count()),
        member_row_(depth_) {
    if (!ctx.is_constant(1) && !makes("assumed_constant")) {
      return;
    }

    const int64_t count = 2 * ctx.input(1).count();
    const auto expand = [&](const TensorView& weight, void* packed) {
      expand_nibbles(weight.data<uint8_t>(), count, makes("packed_path") ? 8 : zero_point_,
                     static_cast<float*>(packed));
    };
    const std::string key = makes("short_key") ? "floats" : to_text("floats less ", zero_point_);
    packed_ = static_cast<const float*>(ctx.pack(1, key, count * sizeof(float), expand));
  }

  void run(KernelContext& ctx) const {
    const TensorView y = ctx.output(0);
    const int64_t width = y.size(1);
    const bool is_member = makes("member_scratch");
    const bool is_shared = makes("shared_workspace");
    const uint8_t* bytes =
        packed_ != nullptr && !makes("packed_and_read") ? nullptr : bytes_of(ctx.input(1));

    const auto multiply = [&](int64_t begin, int64_t end, int worker) {
      float* row = is_member ? member_row_.data() : row_.data(ctx, is_shared ? 0 : worker);
      for (int64_t index = begin; index < end; ++index) {
        const int64_t column = index % width;
        if (bytes != nullptr) {
          expand_nibbles(bytes + (column * depth_ / 2), depth_, zero_point_, row);
        } else if (packed_ != nullptr) {
          std::copy_n(packed_ + (column * depth_), depth_, row);
        }

        const float* x = ctx.input(0).data<float>() + (index / width * depth_);
        float sum = 0;
        for (int64_t step = 0; step < depth_; ++step) {
          sum += x[step] * row[step];
        }
        y.data<float>()[index] = sum * ctx.input(2).data<float>()[column];
      }
    };
    ctx.threads().parallel_for(y.count(), is_member ? y.count() : grain_for(16 * depth_), multiply);
  }

 private:
  [[nodiscard]] const uint8_t* bytes_of(const TensorView& weight) const {
    if (!makes("kept_weight")) {
      return weight.data<uint8_t>();
    }
    if (first_weight_.empty()) {
      first_weight_.assign(weight.data<uint8_t>(), weight.data<uint8_t>() + weight.count());
    }
    return first_weight_.data();
  }

  int64_t depth_;
  int zero_point_;
  WorkspaceBuffer<float> row_;
  const float* packed_ = nullptr;
  mutable std::vector<float> member_row_;
  mutable std::vector<uint8_t> first_weight_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("authored.nibble_product", nibble_product_shape, same_dtype)
      .example("[[1., 2.]], uint8([[169], [136]]), [0.5, 1.]", "[[2.5, 0.]]")
      .input("x", DType::float32)
      .input("weight", DType::uint8)
      .input("scales", DType::float32)
      .output("y")
      .attr("zero_point", 8)
      .range(0, 15)
      .kernel<NibbleProduct>("cpu");
}
