#pragma once

#include <array>
#include <functional>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "support/tensors.hpp"  // IWYU pragma: export

/// Graphs kept as lists of calls, so that one can be traced, printed, and run call by call on
/// inputs that are drawn anew for each trial.
namespace tenon::test {

using Sizes = std::vector<int64_t>;

/// Seeded choices that are the same with every standard library.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  int64_t below(int64_t count) { return static_cast<int64_t>(engine_() % count); }
  bool one_in(int64_t count) { return below(count) == 0; }
  unsigned seed() { return engine_(); }

  /// From -1 to 1.
  double uniform() { return (static_cast<double>(engine_()) / (1U << 31)) - 1; }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

 private:
  std::mt19937 engine_;
};

/// The names of the sizes that change from trial to trial.
inline constexpr std::array kSizeNames = {"A", "B", "C"};

/// One run of a sketch as eager calls. It goes on past a failure, with the calls that still can.
struct Trial {
  /// A tame trial has no empty axis and no input that is spoilt on purpose.
  Trial(unsigned seed, bool is_tame);

  /// Whether to spoil the input that is being drawn.
  bool spoils(int64_t rarity) { return !is_tame && random.one_in(rarity); }

  Random random;
  bool is_tame;
  std::array<int64_t, kSizeNames.size()> sizes{};

  Tensors inputs;

  /// One for each step. It is absent if that failed, or could not run.
  Tensors values;

  std::vector<Error> errors;

  /// The operators of the calls that could not run.
  std::vector<std::string> unreached;
};

class Sketch;

/// The result of a step. The default one stands for an omitted input.
struct Value {
  /// What it is in the sketch's first trial, or absent if that has failed before.
  [[nodiscard]] Tensor sample() const;

  Sketch* sketch = nullptr;
  size_t step = 0;
};

using Values = std::vector<Value>;

/// A graph in the making. Each step that is added runs at once in a first, tame trial, so that the
/// next can be chosen to suit its result.
class Sketch {
 public:
  /// Makes an input for a trial, which has the values of all earlier steps.
  using Draw = std::function<Tensor(Trial&)>;

  /// Changes an operand of a call.
  using Disturbance = std::function<Tensor(const Tensor&)>;

  explicit Sketch(unsigned seed) : first_(seed, true) {}

  Value input(const PartialShape& declared, Draw draw);
  Value constant(const Tensor& tensor);

  /// Makes a value an output, as the result of a call is anyway if nothing uses it.
  void keep(Value value) { steps_[value.step].is_kept = true; }

  [[nodiscard]] const Trial& first_trial() const { return first_; }
  [[nodiscard]] Trial run_trial(unsigned seed) const;

  /// The outputs of a trial without errors.
  [[nodiscard]] Tensors outputs(const Trial& trial) const;

  /// The outputs for the same inputs, with each operand disturbed.
  [[nodiscard]] Tensors outputs(const Trial& trial, const Disturbance& disturb) const;

  /// Whether a trial's inputs have the ranks, numbers and equal sizes that were declared.
  [[nodiscard]] bool admits(const Trial& trial) const;

  /// Throws if the declared types conflict already.
  [[nodiscard]] Graph graph() const { return graph(output_values()); }
  [[nodiscard]] Graph graph(const Values& outputs) const;

  /// One line for each step.
  [[nodiscard]] std::string listing() const;

  /// Adds a call to the sketch of its inputs, for the last of `output_count` outputs.
  friend Value call(const std::string& op, const Values& inputs, const Attributes& attributes,
                    int output_count);

 private:
  /// An input, a constant or a call.
  struct Step {
    Draw draw = {};
    PartialShape declared = {};
    Tensor constant = {};

    std::string op = {};
    Values inputs = {};
    Attributes attributes = {};
    int output_count = 1;

    bool is_used = false;
    bool is_kept = false;
  };

  Value add(Step step);
  [[nodiscard]] Values output_values() const;
  static void advance(const Step& step, Trial& trial);

  std::vector<Step> steps_;
  Trial first_;
};

Value call(const std::string& op, const Values& inputs, const Attributes& attributes = {},
           int output_count = 1);

/// A tensor whose elements come from `next`.
Tensor generated(DType dtype, const Shape& shape, const std::function<double()>& next);

/// An int64 vector.
Tensor vector_of(const Sizes& numbers);

Sizes sizes_of(const Tensor& tensor);

}  // namespace tenon::test
