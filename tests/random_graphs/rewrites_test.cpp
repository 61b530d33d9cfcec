// The patterns that rewrites look for, and near misses of them, with constants and inputs that are
// chosen to hurt.
#include <cmath>
#include <numbers>

#include "agreement.hpp"

namespace tenon::test {
namespace {

constexpr int kGraphs = 500;

/// A number near the end of a dtype's range. Float64 gets float32's, so that no product overflows.
double huge(DType dtype) { return dtype == DType::float16 ? 2e4 : 1e30; }

double hostile_number(DType dtype, Random& random) {
  const double magnitude = random.pick<double>(
      {0, 0, INFINITY, INFINITY, NAN, huge(dtype), 1 / huge(dtype), std::sqrt(huge(dtype))});
  return random.one_in(2) ? magnitude : -magnitude;
}

/// Noise: as it is, far larger or smaller, in whole numbers, or with some hostile elements.
Tensor hostile_tensor(DType dtype, const Shape& shape, Random& random) {
  const double scale = random.pick({1.0, 1.0, 1.0, 4.0, 300.0, huge(dtype), 1 / huge(dtype)});
  const bool is_whole = scale == 4;
  const int64_t rarity = random.one_in(2) ? 1 + (shape.count() / 2) : 0;
  return generated(dtype, shape, [&] {
    const double plain = scale * random.uniform();
    const bool is_hostile = rarity > 0 && random.one_in(rarity);
    return is_hostile ? hostile_number(dtype, random) : (is_whole ? std::round(plain) : plain);
  });
}

/// Writes patterns in one dtype, and now and then misses them.
class Writer {
 public:
  Writer(Sketch& sketch, Random& random)
      : sketch_(sketch),
        random_(random),
        dtype_(random.pick({DType::float32, DType::float32, DType::float32, DType::float16,
                            DType::bfloat16, DType::float64})) {}

  [[nodiscard]] Random& random() const { return random_; }

  /// An input, whose named sizes are the trial's.
  Value input(const std::vector<Size>& declared) {
    return sketch_.input(declared, [declared, dtype = dtype_](Trial& trial) {
      Sizes sizes;
      for (const Size& size : declared) {
        sizes.push_back(size.is_known() ? size.value() : trial.sizes.at(to_string(size)[0] - 'A'));
      }
      return trial.is_tame ? noise(sizes, trial.random.seed(), dtype)
                           : hostile_tensor(dtype, sizes, trial.random);
    });
  }

  /// `x`, or an input of its shape but for the first size, which may broadcast or conflict.
  Value residual(Value x) {
    if (!random_.one_in(3)) {
      return x;
    }
    std::vector<Size> declared = PartialShape(x.sample().shape()).sizes();
    declared.front() = "B";
    return input(declared);
  }

  /// A constant, as a rule.
  Value weight(const Sizes& sizes) {
    if (random_.one_in(12)) {
      return input({sizes.begin(), sizes.end()});
    }
    return sketch_.constant(random_.one_in(3) ? hostile_tensor(dtype_, sizes, random_)
                                              : noise(sizes, random_.seed(), dtype_));
  }

  /// This number as a scalar, as a rule.
  Value near(double number) {
    if (random_.one_in(12)) {
      number = random_.pick({-number, number * 1.03, number + 1, hostile_number(dtype_, random_)});
    }
    return sketch_.constant(tensor(dtype_, Sizes(random_.one_in(24) ? 5 : 0, 1), {number}));
  }

  Value exactly(double number) { return sketch_.constant(tensor(dtype_, {}, {number})); }
  Value any_number() { return exactly(random_.one_in(2) ? hostile_number(dtype_, random_) : 0.3); }
  Value list(const Sizes& numbers) { return sketch_.constant(vector_of(numbers)); }

  /// A call whose result may have a second use.
  Value op(const char* name, const Values& inputs, const Attributes& attributes = {}) {
    const Value result = call(name, inputs, attributes);
    if (random_.one_in(24)) {
      sketch_.keep(result);
    }
    return result;
  }

  /// A call with its two operands in either order.
  Value either_way(const char* name, Values operands) {
    std::swap(operands[0], operands[random_.below(2)]);
    return op(name, operands);
  }

  Value times(Value x, double factor) {
    return random_.one_in(3) ? op("divide", {x, near(1 / factor)})
                             : either_way("multiply", {x, near(factor)});
  }

  Value plus(Value x, double number) { return either_way("add", {x, near(number)}); }

 private:
  Sketch& sketch_;
  Random& random_;
  DType dtype_;
};

/// Checks graphs of a pattern, and that at least a tenth of them compile to `step`.
void expect_pattern_holds(const std::string& step, void (*write)(Writer&)) {
  Coverage coverage = expect_modes_agree(kGraphs, [&](Sketch& sketch, Random& random) {
    Writer writer(sketch, random);
    write(writer);
  });
  EXPECT_GT(coverage.steps[step], kGraphs / 10);
}

constexpr int64_t kChannels = 3;

/// A convolution that keeps the shape of its images.
Value convolve(Writer& w, Value x, int64_t side, int64_t groups) {
  const Value filters = w.weight({kChannels, kChannels / groups, side, side});
  const Value bias = w.random().one_in(2) ? w.weight({kChannels}) : Value();
  return w.op("conv", {x, filters, bias}, {{"pads", Sizes(4, side / 2)}, {"groups", groups}});
}

/// A call that a convolution may take in.
Value epilogue(Writer& w, Value y, Value x) {
  const char* arithmetic = w.random().pick({"add", "subtract", "multiply", "multiply", "divide"});
  switch (w.random().below(9)) {
    case 0:
    case 1:
      return w.op(arithmetic, {y, w.weight({kChannels, 1, 1})});
    case 2:
      return w.op(arithmetic, {y, w.any_number()});
    case 3:
      return w.either_way(arithmetic, {y, w.weight(Sizes(w.random().pick({1, 3}), kChannels))});
    case 4:
      return w.either_way("add", {y, w.residual(x)});
    case 5:
      return w.op("relu", {y});
    case 6:
      return w.op("clip", {y, w.near(-0.5), w.near(0.5)});
    default: {
      const auto statistic = [&] { return w.weight({kChannels}); };
      return w.op("batch_norm",
                  {y, statistic(), statistic(), statistic(), call("abs", {statistic()})},
                  {{"epsilon", w.random().pick({0.0, 1e-5})}});
    }
  }
}

TEST(RandomRewrites, KeepWhatFollowsAConvolution) {
  expect_pattern_holds("conv", [](Writer& w) {
    const Value x = w.input({"A", kChannels, w.random().pick<Size>({"C", kChannels}), kChannels});
    const int64_t groups = w.random().pick<int64_t>({1, 1, kChannels});
    Value y = convolve(w, x, w.random().pick({1, 3}), groups);
    for (int64_t count = 1 + w.random().below(3); count > 0; --count) {
      y = epilogue(w, y, x);
    }
  });
}

/// A function of one value that an activation may take in.
Value curve(Writer& w, Value y) {
  switch (w.random().below(6)) {
    case 0:
      return w.plus(y, 3);
    case 1:
      return w.times(y, 0.2);
    case 2:
      return w.op("clip", {y, w.near(-0.5), w.near(0.5)});
    case 3:
      return w.either_way(w.random().pick({"subtract", "divide"}), {y, w.any_number()});
    default:
      return w.op(w.random().pick({"sigmoid", "sigmoid", "tanh", "gelu", "relu"}), {y});
  }
}

Value activation(Writer& w, Value y) {
  switch (w.random().below(4)) {
    case 0:
      return w.either_way("multiply", {y, curve(w, curve(w, y))});
    case 1:
      return w.op("multiply", {curve(w, y), curve(w, y)});
    case 2:
      return w.op("where", {w.op("greater", {y, w.near(0)}), y, curve(w, y)});
    default:
      return curve(w, y);
  }
}

TEST(RandomRewrites, KeepTheActivationOfAConvolution) {
  expect_pattern_holds("activated_conv", [](Writer& w) {
    const Value x = w.input({"A", kChannels, "C", kChannels});
    const int64_t groups = w.random().pick<int64_t>({1, kChannels});
    Value y = activation(w, convolve(w, x, w.random().pick({1, 3}), groups));
    if (w.random().one_in(2)) {
      y = w.random().one_in(2) ? activation(w, y) : epilogue(w, y, x);
    }
  });
}

TEST(RandomRewrites, KeepSeparableBlocks) {
  expect_pattern_holds("separable_conv", [](Writer& w) {
    const Value x = w.input({1, kChannels, "A", kChannels});
    const auto layer = [&](Value in, int64_t side, int64_t groups) {
      const Value sum = convolve(w, in, side, w.random().one_in(12) ? 1 : groups);
      return w.random().one_in(2) ? sum : w.op("clip", {sum, w.near(0), w.near(6)});
    };
    const Value y = layer(layer(w.random().one_in(2) ? layer(x, 1, 1) : x, 3, kChannels), 1, 1);
    if (w.random().one_in(2)) {
      epilogue(w, y, x);
    }
  });
}

/// A call that the channels may stay last in.
Value between_convolutions(Writer& w, Value y, Value x) {
  const int64_t axis = w.random().below(8) - 4;
  switch (w.random().below(9)) {
    case 0:
      return w.op(w.random().pick({"max_pool", "average_pool"}), {y},
                  {{"kernel", {2, 2}}, {"pads", {1, 0, 0, 1}}});
    case 1:
      return w.op("concat", {y, x}, {{"axis", axis}});
    case 2: {
      const auto axes = w.random().pick<Sizes>({{axis}, {2, 3}, {0, -1, 2}, {1, 2}, {}});
      return w.op(w.random().pick({"mean", "sum", "max", "min"}), {y, w.list(axes)},
                  {{"keepdims", w.random().one_in(2)}});
    }
    case 3:
      return w.op("transpose", {y},
                  {{"axes", w.random().pick<Sizes>({{0, 2, 3, 1}, {0, 3, 1, 2}})}});
    case 4:
      return w.either_way("maximum", {y, w.weight(Sizes(w.random().pick({1, 2, 5}), kChannels))});
    case 5: {
      const int64_t planes = w.random().one_in(4) ? 1 : 0;
      return w.op("pad", {y, w.list({planes, 0, 1, 0, 0, planes, 2, 1}), w.near(0)},
                  {{"mode", w.random().pick({"constant", "constant", "edge", "reflect"})}});
    }
    case 6:
      return w.op("slice",
                  {y, w.list({1}), w.list({3}), w.random().one_in(4) ? Value() : w.list({axis})});
    case 7:
      return call("split", {y, w.list({1, 2})}, {{"count", 2}, {"axis", axis}}, 2);
    default:
      return w.op(w.random().pick({"sigmoid", "abs", "sin", "softmax"}), {y});
  }
}

TEST(RandomRewrites, KeepTheMeaningOfAxesAfterAConvolution) {
  expect_pattern_holds("conv", [](Writer& w) {
    const Value x = w.input({"A", kChannels, kChannels, kChannels});
    const Value y = between_convolutions(w, convolve(w, x, 1, 1), x);
    if (w.random().one_in(2)) {
      between_convolutions(w, y, x);
    } else if (w.random().one_in(2)) {
      convolve(w, y, 1, 1);
    }
  });
}

Value written_gelu(Writer& w, Value x) {
  constexpr double kSlope = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;

  Value curve;
  if (w.random().one_in(2)) {
    curve = w.op("erf", {w.times(x, 1 / std::numbers::sqrt2)});
  } else {
    const Value cube = w.random().one_in(2) ? w.op("power", {x, w.exactly(3)})
                                            : w.either_way("multiply", {w.op("square", {x}), x});
    curve = w.op("tanh", {w.times(w.either_way("add", {x, w.times(cube, 0.044715)}), kSlope)});
  }

  const Value gate = w.plus(curve, 1);
  return w.random().one_in(2) ? w.either_way("multiply", {w.times(x, 0.5), gate})
                              : w.times(w.either_way("multiply", {x, gate}), 0.5);
}

TEST(RandomRewrites, KeepAWrittenGelu) {
  expect_pattern_holds("gelu", [](Writer& w) { written_gelu(w, w.input({"A", 9})); });
}

TEST(RandomRewrites, KeepWhatFollowsAProduct) {
  expect_pattern_holds("linear", [](Writer& w) {
    const Value x = w.input({"A", 2, 4});
    Value y = w.op("matmul", {x, w.weight({4, 4})});
    for (int64_t count = 1 + w.random().below(3); count > 0; --count) {
      switch (w.random().below(6)) {
        case 0:
          y = w.either_way("add", {y, w.weight(w.random().pick<Sizes>({{4}, {1, 4}, {2, 1}}))});
          break;
        case 1:
          y = w.either_way("add", {y, w.residual(x)});
          break;
        case 2:
          y = w.op("reshape", {y, w.list(w.random().pick<Sizes>({{-1, 4}, {-1, 2, 4}, {-1, 2}}))});
          break;
        case 3:
          y = written_gelu(w, y);
          break;
        default:
          y = w.op(w.random().pick({"relu", "gelu"}), {y});
      }
    }
  });
}

TEST(RandomRewrites, KeepAWrittenLayerNorm) {
  expect_pattern_holds("layer_norm", [](Writer& w) {
    const auto random_axes = [&] { return w.random().pick<Sizes>({{-1}, {2}, {2, 1}, {1}}); };
    const Sizes axes = random_axes();
    const auto mean = [&](Value of) {
      return w.op("mean", {of, w.list(w.random().one_in(12) ? random_axes() : axes)},
                  {{"keepdims", !w.random().one_in(24)}});
    };

    const Value x = w.input({"A", 4, 4});
    const Value centred = w.op("subtract", {x, mean(x)});
    const Value squares = w.random().one_in(2) ? w.op("power", {centred, w.exactly(2)})
                                               : w.op("multiply", {centred, centred});
    const Value variance = w.plus(mean(squares), w.random().pick({1e-3, 1e-12, 0.0}));
    Value y = w.op("divide", {centred, w.op("sqrt", {variance})});
    for (int64_t count = w.random().below(4); count > 0; --count) {
      const auto sizes = w.random().pick<Sizes>({{4}, {4}, {4, 4}, {4, 1}});
      y = w.either_way(w.random().pick({"multiply", "add"}), {y, w.weight(sizes)});
    }
  });
}

TEST(RandomRewrites, KeepWrittenAttention) {
  expect_pattern_holds("attention", [](Writer& w) {
    const auto scaled = [&](Value x) {
      if (w.random().one_in(6)) {
        return w.op(w.random().pick({"multiply", "divide"}), {x, w.any_number()});
      }
      return w.random().one_in(2) ? w.times(x, 0.35) : x;
    };

    const Size heads = w.random().one_in(8) ? 1 : 2;
    const Value query = scaled(w.input({2, "A", 3}));
    const Value key = scaled(w.op("transpose", {w.input({heads, "B", 3})}, {{"axes", {0, 2, 1}}}));
    Value scores = scaled(w.op("matmul", {query, key}));
    if (!w.random().one_in(3)) {
      const auto mask = w.random().pick<std::vector<Size>>({{"A", "B"}, {2, "A", 1}, {"B"}, {"C"}});
      scores = w.either_way("add", {scores, w.input(mask)});
    }
    if (w.random().one_in(3)) {
      const auto mask = w.random().pick<std::vector<Size>>({{"A", "B"}, {2, 1, "B"}, {"B"}});
      const Value flags = w.op("less", {w.input(mask), w.near(0)});
      scores = scaled(w.random().one_in(2) ? w.op("where", {flags, scores, w.any_number()})
                                           : w.op("where", {flags, w.any_number(), scores}));
    }

    Value weights = w.op("softmax", {scores}, {{"axis", w.random().one_in(8) ? 1 : -1}});
    if (w.random().one_in(3)) {
      weights = w.op("where", {w.op("isnan", {weights}), w.near(0), weights});
    }
    w.op("matmul", {weights, w.input({heads, "B", 2})});
  });
}

/// A call that changes nothing, or little.
Value idle_call(Writer& w, Value x) {
  const auto sizes = w.random().pick<Sizes>({{2, 2, 2}, {-1, 2, 2}, {-1, 2}, {2, -1}, {2, 2, -1}});
  switch (w.random().below(8)) {
    case 0:
      return w.times(x, 1);
    case 1:
      return w.op("slice", {x, w.list({w.random().pick({0, -1, -2})}),
                            w.list({w.random().pick({2, 99, -99})}), w.list({0}),
                            w.list({w.random().pick({1, 1, 2, -1})})});
    case 2:
      return w.op("broadcast_to", {x, w.list({2, 2, 2})});
    case 3:
      return w.op("where", {call("less", {w.weight({2}), w.near(2)}), x, w.any_number()});
    case 4:
      return w.op("transpose", {x});
    case 5:
      return w.op("transpose", {x}, {{"axes", w.random().pick<Sizes>({{0, 2, 1}, {1, 2, 0}})}});
    default:
      return w.op("reshape", {x, w.list(sizes)});
  }
}

TEST(RandomRewrites, DropOnlyCallsThatChangeNothing) {
  expect_pattern_holds("negative", [](Writer& w) {
    Value y = w.input({"A", 2, 2});
    for (int64_t count = 2 + w.random().below(3); count > 0; --count) {
      y = idle_call(w, y);
    }
    w.op("negative", {y});
  });
}

}  // namespace
}  // namespace tenon::test
