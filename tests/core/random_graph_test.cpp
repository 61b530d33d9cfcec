// Random programs rich in scalars, empties and broadcasts: inference must foretell their shapes,
// and the three modes must agree on their values and their errors.

#include <optional>
#include <random>

#include "probed.hpp"

namespace tenon::test {
namespace {

/// Makes the same choices whether its tensors are real or symbolic.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed) {}

  Tensors inputs() {
    Tensors made;
    for (unsigned index = 0; index < 3; ++index) {
      std::vector<int64_t> sizes(below(4));
      for (int64_t& size : sizes) {
        size = std::array{0, 1, 1, 2, 2, 2, 2, 3}[below(8)];
      }
      made.push_back(below(4) == 0 ? counting(sizes, DType::int32) : noise(sizes, index));
    }
    return made;
  }

  /// Every result is an output or feeds one, so no mode may leave out a call that fails.
  Tensors run(Tensors values) {
    Tensors unused;
    for (int64_t step = below(6); step >= 0; --step) {
      const Tensor x = values[values.size() - 1 - below(2)];
      const Tensor y = values[below(std::ssize(values))];
      std::erase_if(unused, [&](const Tensor& value) { return value.is(x); });
      unused.push_back(values.emplace_back(apply(x, y)));
    }
    return unused;
  }

 private:
  int64_t below(int64_t count) { return static_cast<int64_t>(random_() % count); }

  Tensor apply(const Tensor& x, const Tensor& y) {
    const int64_t axis = below(2) - 1;
    switch (below(16)) {
      case 0:
        return x + y;
      case 1:
        return ops::maximum(x, y) * 2;
      case 2:
        return ops::where(x > y, x, y);
      case 3:
        return ops::abs(-x);
      case 4:
        return ops::sum(x);
      case 5:
        return ops::sum(x, {.axes = {axis}, .keepdims = true});
      case 6:
        return ops::concat({x, y}, {.axis = axis});
      case 7:
        return ops::stack({x, x}, {.axis = axis});
      case 8:
        return ops::transpose(x);
      case 9:
        return ops::reshape(x, {-1});
      case 10:
        return ops::broadcast_to(ops::sum(x), ops::shape(y));
      case 11:
        return ops::slice(x, {below(3) - 1}, {9}, {.axes = {axis}, .steps = {1 + below(2)}});
      case 12:
        return ops::matmul(x, y);
      case 13:
        return ops::cast(ops::nonzero(x > 0), DType::float32);
      case 14:
        return ops::expand_dims(x, {axis}) - ops::ones_like(y);
      default:
        return ops::tile(ops::reshape(x, {1, -1}), {2, 1});
    }
  }

  std::mt19937 random_;
};

struct Outcome {
  Tensors values;
  std::optional<Error> error;
};

Outcome outcome_of(const std::function<Tensors()>& body) {
  try {
    return {.values = body(), .error = {}};
  } catch (const Error& error) {
    return {.values = {}, .error = error};
  }
}

void expect_foretold(const Graph& graph, const Tensors& inputs, const Tensors& outputs) {
  // First with every size a name, and then with every size a number.
  for (const bool is_symbolic : {true, false}) {
    std::vector<ValueType> types;
    for (const Tensor& input : inputs) {
      std::vector<Size> sizes;
      for (const int64_t size : input.shape()) {
        sizes.push_back(is_symbolic ? Size("is" + std::to_string(size)) : Size(size));
      }
      types.push_back({.name = "in" + std::to_string(types.size()), .shape = sizes});
    }

    const Inference inference = graph.infer(types);
    for (size_t index = 0; index < outputs.size(); ++index) {
      const std::vector<Size>& sizes = inference.outputs[index].shape.sizes();
      EXPECT_EQ(inference.outputs[index].dtype, outputs[index].dtype());
      ASSERT_EQ(std::ssize(sizes), outputs[index].rank());
      for (int64_t axis = 0; axis < outputs[index].rank(); ++axis) {
        const std::string text = to_string(sizes[axis]);
        const bool is_plain =
            sizes[axis].is_known() || (text.size() == 3 && text.starts_with("is"));
        EXPECT_TRUE(is_plain || is_symbolic || !inference.undetermined.empty()) << text;
        if (is_plain) {
          EXPECT_EQ(text.substr(sizes[axis].is_known() ? 0 : 2),
                    std::to_string(outputs[index].shape()[axis]));
        }
      }
    }
  }
}

void expect_agreement(unsigned first_seed, unsigned count) {
  unsigned successes = 0;
  unsigned failures = 0;
  for (unsigned seed = first_seed; seed < first_seed + count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    const Tensors inputs = RandomProgram(seed).inputs();
    bool depends_on_data = false;
    const Program program = [seed](const Tensors& in) { return RandomProgram(~seed).run(in); };
    const Outcome eager = outcome_of([&] { return program(inputs); });
    ++(eager.error ? failures : successes);

    for (const Mode mode : {Mode::eager, Mode::graph, Mode::compiled}) {
      const Outcome planned = outcome_of([&] {
        depends_on_data = true;
        const Graph graph = trace(program, inputs);
        depends_on_data = false;
        for (size_t node = 0; node < graph.node_count(); ++node) {
          depends_on_data = depends_on_data || graph.node(node).op.schema().data_dependent;
        }
        return runtime().compile(graph, {.mode = mode}).run(inputs);
      });

      ASSERT_EQ(planned.error.has_value(), eager.error.has_value())
          << (planned.error ? planned.error : eager.error)->what();
      // A graph reports what it can tell beforehand, which may lie behind what only data shows.
      if (eager.error && !depends_on_data) {
        EXPECT_EQ(planned.error->op(), eager.error->op());
        EXPECT_EQ(planned.error->cause(), eager.error->cause());
      }
      for (size_t index = 0; index < eager.values.size(); ++index) {
        EXPECT_THAT(planned.values[index], IsTensor(eager.values[index], 1e-5));
      }
    }
    if (!eager.error) {
      expect_foretold(trace(program, inputs), inputs, eager.values);
    }
  }
  EXPECT_GT(successes, count / 4);
  EXPECT_GT(failures, count / 8);
}

TEST(RandomGraphs, AgreeAcrossModesAndWithInference) { expect_agreement(0, 300); }

TEST(Endurance, ManyMoreRandomGraphsAgree) { expect_agreement(300, 3700); }

}  // namespace
}  // namespace tenon::test
