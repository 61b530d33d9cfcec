// Graphs whose sizes are symbols, arrive as inputs or depend on data, with nodes that serve only
// for their shape, and with subgraphs. Their elements are small whole numbers, so no sum rounds.
#include <algorithm>

#include "agreement.hpp"

namespace tenon::test {
namespace {

constexpr int64_t kMostElements = 200;

Tensor small_numbers(const Sizes& sizes, Random& random) {
  return generated(DType::float32, sizes, [&] { return random.pick({-2, -1, 0, 0, 1, 2, 3}); });
}

/// Once in `rarity` times, changes one of the numbers.
Sizes maybe_spoilt(Sizes numbers, Trial& trial, int64_t least, int64_t rarity) {
  if (trial.spoils(rarity) && !numbers.empty()) {
    int64_t& number = numbers[trial.random.below(std::ssize(numbers))];
    number = std::max(least, trial.random.pick<int64_t>({0, 1, number - 1, number + 1, -1}));
  }
  return numbers;
}

/// The shape of a value in a trial. If the trial has failed before, any will do.
Sizes sizes_in(const Trial& trial, Value value) {
  const Tensor& tensor = trial.values[value.step];
  return tensor ? sizes_of(tensor) : Sizes{2};
}

int64_t last_of(const Sizes& sizes) { return sizes.empty() ? 1 : sizes.back(); }

/// Adds random calls on float32 values to a sketch.
class Grower {
 public:
  /// Only the outermost graph, at depth 0, gets more inputs.
  Grower(Sketch& sketch, Random& random, Values values, int depth)
      : sketch_(sketch), random_(random), values_(std::move(values)), depth_(depth) {}

  /// Most calls that fail in the first trial are taken back, so that most graphs can succeed.
  Value grow(int64_t moves) {
    for (int attempt = 0; attempt < 40 && moves > 0; ++attempt) {
      const Sketch before = sketch_;
      const Value x = random_.one_in(4) ? any() : values_.back();
      const Value result = moves == 1 && random_.one_in(3) ? ignore_elements(x) : move(x);
      const Tensor sample = result.sample();
      if (sample && sample.count() <= kMostElements && sketch_.first_trial().errors.empty()) {
        values_.push_back(result);
        --moves;
      } else if (sample || !random_.one_in(12)) {
        sketch_ = before;
      } else {
        return result;
      }
    }
    return values_.back();
  }

 private:
  using Rule = std::function<Sizes(Sizes)>;

  Value any() { return values_[random_.below(std::ssize(values_))]; }
  Value list(const Sizes& numbers) { return sketch_.constant(vector_of(numbers)); }
  Value number(float value) { return sketch_.constant(scalar(value)); }
  Value integer(int64_t value) { return sketch_.constant(ints({}, {value})); }

  static Value as_float(Value x) { return call("cast", {x}, {{"dtype", DType::float32}}); }

  /// Numbers that follow from the shape of `x`: an input, or a constant that fits the first trial.
  Value numbers(Value x, const Rule& rule) {
    const Sizes sample = rule(sizes_of(x.sample()));
    if (depth_ > 0 || random_.one_in(4)) {
      return list(sample);
    }
    const PartialShape declared{random_.one_in(4) ? Size("?") : Size(std::ssize(sample))};
    return sketch_.input(declared, [=](Trial& trial) {
      return vector_of(maybe_spoilt(rule(sizes_in(trial, x)), trial, -2, 3));
    });
  }

  /// A single number: the size of an axis, how many elements are positive, or an input.
  Value count(Value x) {
    switch (random_.below(3)) {
      case 0:
        return size_of(x, random_.pick({0, -1}));
      case 1:
        return size_of(call("nonzero", {call("relu", {x})}), 1);
      default:
        return call("squeeze", {numbers(x, [](const Sizes& all) { return Sizes{last_of(all)}; })});
    }
  }

  Value size_of(Value x, int64_t axis) { return call("take", {call("shape", {x}), integer(axis)}); }

  /// A shape that the graph computes.
  Value computed_shape(Value x) {
    const Value size = count(x);
    switch (random_.below(4)) {
      case 0:
        return call("stack", {integer(-1), size});
      case 1:
        return call("stack", {size, count(any())});
      case 2:
        return call("stack", {call("subtract", {size, integer(1)})});
      default:
        return call("stack", {call("floor_divide", {size, integer(2)}), integer(-1)});
    }
  }

  /// A shape that `x` can be given, as a rule.
  Value new_shape(Value x) {
    switch (random_.below(5)) {
      case 0:
        return numbers(x, [](Sizes sizes) { return Sizes(sizes.rbegin(), sizes.rend()); });
      case 1:
        return numbers(x, [](const Sizes& sizes) { return Sizes{-1, last_of(sizes)}; });
      case 2:
        return numbers(x, [](const Sizes& sizes) { return Sizes{Shape(sizes).count()}; });
      case 3:
        return call("shape", {any()});
      default:
        return computed_shape(x);
    }
  }

  /// A shape that `x` broadcasts to, as a rule.
  Value wider_shape(Value x) {
    if (random_.one_in(3)) {
      return random_.one_in(3) ? computed_shape(x) : call("shape", {any()});
    }
    return numbers(x, [adds_axis = random_.one_in(2)](Sizes sizes) {
      std::ranges::replace(sizes, 1, 3);
      sizes.insert(sizes.begin(), adds_axis ? 1 : 0, 2);
      return sizes;
    });
  }

  /// An operand that fits `x`, as a rule.
  Value partner(Value x) {
    if (random_.one_in(2)) {
      return any();
    }
    if (depth_ > 0 || random_.one_in(3)) {
      return sketch_.constant(small_numbers({last_of(sizes_of(x.sample()))}, random_));
    }
    return sketch_.input(std::vector<Size>(x.sample().rank(), "?"), [=](Trial& trial) {
      return small_numbers(maybe_spoilt(sizes_in(trial, x), trial, 0, 4), trial.random);
    });
  }

  Value move(Value x) {
    switch (random_.below(depth_ < 2 ? 10 : 9)) {
      case 0:
      case 1:
        return combine(x);
      case 2:
      case 3:
      case 8:
        return give_shape(x);
      case 4:
      case 5:
        return cut(x);
      case 6:
        return search(x);
      case 7:
        return ignore_elements(x);
      default:
        return nest(x);
    }
  }

  Value combine(Value x) {
    const Value y = partner(x);
    switch (random_.below(7)) {
      case 0:
        return call("concat", {x, y}, {{"axis", random_.pick({0, -1})}});
      case 1:
        return call("stack", {x, y});
      case 2:
        return call("matmul", {call("sign", {x}), call("transpose", {y})});
      case 3:
        return call("where", {call("greater", {x, number(0)}), y, x});
      default:
        return call(random_.pick({"add", "subtract", "maximum"}), {x, y});
    }
  }

  Value give_shape(Value x) {
    switch (random_.below(9)) {
      case 0:
        return call("reshape", {x, new_shape(x)});
      case 1:
      case 2:
        return call("reshape", {x, call("onnx.reshaped_sizes", {x, new_shape(x)})});
      case 3:
        return call("broadcast_to", {x, wider_shape(x)});
      case 4:
        return call("onnx.expand", {x, wider_shape(x)});
      case 5:
        return call("tile", {x, numbers(x, [](const Sizes&) { return Sizes{2}; })});
      case 6:
        return call("expand_dims", {x, numbers(x, [](const Sizes&) { return Sizes{0}; })});
      case 7:
        return random_.one_in(2) ? call("squeeze", {x}) : call("transpose", {x});
      default:
        return call("pad",
                    {x, numbers(x, [](const Sizes& sizes) { return Sizes(2 * sizes.size(), 1); })},
                    {{"mode", random_.pick({"constant", "edge"})}});
    }
  }

  Value cut(Value x) {
    const auto fixed = [&](int64_t value) {
      return numbers(x, [=](const Sizes&) { return Sizes{value}; });
    };
    const Rule halves = [](const Sizes& sizes) {
      return Sizes{last_of(sizes) / 2, (last_of(sizes) + 1) / 2};
    };

    switch (random_.below(7)) {
      case 0:
        return call("slice", {x, fixed(random_.pick({0, 1, -1})), call("stack", {count(any())})});
      case 1:
        return call("slice", {x, list({0}), list({random_.pick({0, 2, 3, 99})}), fixed(-1),
                              fixed(random_.pick({1, 1, 2}))});
      case 2:
        return call("split", {x, numbers(x, halves)}, {{"count", 2}, {"axis", -1}}, 2);
      case 3:
        return call("take", {x, numbers(x, halves)}, {{"axis", -1}});
      case 4:
        return as_float(call("topk", {x, count(x)}, {}, 2));
      default:
        return call(random_.pick({"sum", "max"}), {x, fixed(random_.pick({0, -1}))},
                    {{"keepdims", random_.one_in(2)}});
    }
  }

  Value search(Value x) {
    switch (random_.below(4)) {
      case 0:
        return as_float(call("nonzero", {x}));
      case 1:
        return call("unique", {x});
      case 2:
        return as_float(call("arange", {integer(0), count(x), integer(1)}));
      default:
        return call("take", {any(), call("take", {call("nonzero", {x}), integer(0)})});
    }
  }

  /// A call whose result needs no element of `x`, which must be checked all the same.
  Value ignore_elements(Value x) {
    switch (random_.below(7)) {
      case 0:
      case 1:
        return as_float(call("shape", {x}));
      case 2:
        return call("zeros_like", {x});
      case 3:
        return call("full", {call("shape", {x}), number(1)});
      case 4:
        return call("slice", {x, list({0}), list({0})});
      case 5:
        return call("where", {sketch_.constant(tensor(DType::boolean, {}, {1})), partner(x), x});
      default:
        return call("sum_like", {partner(x), x});
    }
  }

  /// A graph of (leading..., x, y) that gives (the last of `leading`, if any, and a result).
  Graph body(const Tensors& leading, const Tensor& x, const Tensor& y) {
    Sketch inner(0);
    const auto input = [&](const Tensor& sample) {
      return inner.input(PartialShape::unknown(), [=](Trial&) { return sample; });
    };

    Values outputs;
    for (const Tensor& sample : leading) {
      outputs = {input(sample)};
    }
    Values operands = {input(x), input(y)};
    std::ranges::reverse(operands);
    outputs.push_back(Grower(inner, random_, operands, depth_ + 1).grow(1 + random_.below(2)));
    try {
      return inner.graph(outputs);
    } catch (const Error&) {
      return body(leading, x, y);
    }
  }

  Value nest(Value x) {
    const Value y = random_.one_in(4) ? sketch_.constant(any().sample()) : any();
    const Tensor yes = tensor(DType::boolean, {}, {1});
    switch (random_.below(4)) {
      case 0: {
        const Value steps = call("minimum", {count(x), integer(2)});
        const Graph step = body({ints({}, {0}), yes}, x.sample(), y.sample());
        return call("loop", {steps, {}, x, y}, {{"body", step}, {"states", 1}});
      }
      case 1: {
        const Value items = call("stack", {x, call("abs", {x})});
        return call("scan", {items, y}, {{"body", body({}, x.sample(), y.sample())}});
      }
      default: {
        const Value condition =
            random_.one_in(5) ? sketch_.constant(yes) : call("greater", {count(x), integer(1)});
        return call("if", {condition, x, y},
                    {{"then_branch", body({}, x.sample(), y.sample())},
                     {"else_branch", body({}, x.sample(), y.sample())}});
      }
    }
  }

  Sketch& sketch_;
  Random& random_;
  Values values_;
  int depth_;
};

/// An input each of whose axes has size 1, 2 or one of the trial's. The graph may know that size by
/// its name, by a name of its own, or not at all.
Value random_input(Sketch& sketch, Random& random) {
  constexpr auto kNamed = std::ssize(kSizeNames);

  Sizes kinds(random.pick({0, 1, 1, 2, 2, 2, 3}));
  std::vector<Size> declared;
  for (int64_t& kind : kinds) {
    kind = random.pick({0, 0, 0, 1, 1, 1, 2, 3, 4});
    const Size usual = kind < kNamed ? Size(kSizeNames[kind]) : Size(kind - kNamed + 1);
    const Size own("own" + std::to_string(random.seed()));
    declared.push_back(random.pick({usual, usual, own, Size("?")}));
  }

  return sketch.input(random.one_in(8) ? PartialShape::unknown() : declared, [=](Trial& trial) {
    Sizes sizes;
    for (const int64_t kind : kinds) {
      sizes.push_back(kind < kNamed ? trial.sizes[kind] : kind - kNamed + 1);
    }
    return small_numbers(maybe_spoilt(sizes, trial, 0, 16), trial.random);
  });
}

TEST(RandomGraphs, AgreeOnSizesThatArriveLate) {
  constexpr int kGraphs = 4000;
  const Coverage coverage = expect_modes_agree(kGraphs, [](Sketch& sketch, Random& random) {
    const Values inputs = {random_input(sketch, random), random_input(sketch, random)};
    Grower(sketch, random, inputs, 0).grow(1 + random.below(4));
  });

  EXPECT_GT(coverage.successes, 3 * kGraphs);
  EXPECT_GT(coverage.failures, kGraphs);
}

}  // namespace
}  // namespace tenon::test
