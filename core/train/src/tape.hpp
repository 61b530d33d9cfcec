/// What recording leaves behind: each tracked tensor points to the step that made it, and each step
/// to those that made its inputs. A step lives as long as a tensor depends on it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <tenon/core/snapshot.hpp>
#include <tenon/train/autograd.hpp>
#include <vector>

#include "passes.hpp"

namespace tenon::train {

struct Step;

/// Where a tracked tensor came from. It has no step if the tensor is not tracked.
struct Origin {
  std::shared_ptr<Step> step;
  size_t output = 0;

  /// The tensor's version when it was made.
  uint64_t version = 0;

  explicit operator bool() const { return step != nullptr; }
};

/// An input or output of a step.
struct Operand {
  /// An untracked alias if it is saved, and otherwise a stand-in that has only its type and device.
  Tensor tensor;
  bool is_saved = false;
  uint64_t version = 0;

  /// Of a saved one.
  Snapshot snapshot = {};

  /// Of an input: where it came from, and whether it is a result that had been written to since.
  Origin origin = {};
  bool was_overwritten = false;

  /// The tensor as the call saw it.
  [[nodiscard]] Tensor restored() const { return snapshot.restored(tensor); }
};

/// What a compiled function ran.
struct Run {
  Graph graph;
  Device device;
};

/// A call if it has an operator, a function's run if it has that, a copy if it has only an input,
/// and otherwise a variable.
struct Step {
  Step();
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  ~Step();

  [[nodiscard]] bool is_variable() const { return inputs.empty(); }

  /// Lets go of the saved tensors.
  void release();

  /// Greater than that of every step that it depends on.
  uint64_t sequence;

  std::optional<Operator> op;
  Attributes attributes;
  std::optional<Run> run;
  std::vector<Operand> inputs;
  std::vector<Operand> outputs;
  bool is_released = false;

  /// Of a variable. An absent gradient is zero.
  GradRequest request = GradRequest::none;
  Tensor gradient;

  /// The pass that wrote the gradient, unless it is added to.
  std::shared_ptr<Pass> pass;
};

[[nodiscard]] bool is_floating(const Tensor& tensor);

/// The slot of an operand, which for the last few may be a variadic one.
[[nodiscard]] const Slot& slot_at(const std::vector<Slot>& slots, size_t index);

[[nodiscard]] Origin origin_of(const Tensor& tensor);

/// An alias of an operand that is tracked as coming from `origin`, if that has a step.
[[nodiscard]] Tensor tracked_alias(const Operand& operand, const Origin& origin);

void record_variable(const Tensor& tensor, GradRequest request);

/// Does nothing unless an input is tracked.
void record_call(const Operator& op, const Operator::Record& call);
void record_copy(const Tensor& from, const Tensor& to);

/// An input must be tracked.
void record_run(const Function& function, std::span<const Tensor> inputs,
                std::span<const Tensor> outputs);

}  // namespace tenon::train
