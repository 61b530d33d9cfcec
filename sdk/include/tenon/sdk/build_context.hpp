#pragma once

#include <tenon/abi.h>

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tenon/sdk/builder.hpp>
#include <tenon/sdk/context.hpp>
#include <tenon/sdk/subgraph_builder.hpp>  // IWYU pragma: export
#include <vector>

namespace tenon::sdk {

/// A call of an operator that a builder shows. It lasts until the callback returns.
class Node : public Attributes {
 public:
  Node(TenonBuilder* builder, const TenonNode& node)
      : Attributes(node.attributes, node.attribute_count), builder_(builder), node_(&node) {}

  [[nodiscard]] std::string_view op() const { return node_->op; }
  [[nodiscard]] int version() const { return node_->op_version; }
  [[nodiscard]] int input_count() const { return node_->input_count; }
  [[nodiscard]] int output_count() const { return node_->output_count; }

  /// Absent for an optional input that the call leaves out.
  [[nodiscard]] Value input(int index) const {
    return index < input_count() ? Value(builder_, node_->inputs[index]) : Value();
  }

  [[nodiscard]] Value output(int index = 0) const {
    return index < output_count() ? Value(builder_, node_->outputs[index]) : Value();
  }

  /// The inputs from `first` on.
  [[nodiscard]] Values inputs(int first = 0) const {
    Values values;
    for (int index = first; index < input_count(); ++index) {
      values.push_back(input(index));
    }
    return values;
  }

  /// The attributes, for another call, with `changes` in place of those of the same name.
  [[nodiscard, gnu::noinline]] Arguments arguments(Arguments changes = {}) const {
    for (const TenonAttribute* attribute : raw_attributes()) {
      bool keep = attribute->kind != TENON_ATTRIBUTE_ABSENT;
      for (const Argument& change : changes) {
        keep = keep && change.name() != attribute->name;
      }
      if (keep) {
        changes.emplace_back(*attribute);
      }
    }
    return changes;
  }

 private:
  TenonBuilder* builder_;
  const TenonNode* node_;
};

/// What decompositions, gradients and rewrites have in common: a node, and a builder beside it.
class BuildContext : public Context, public Builder, public Node {
 public:
  explicit BuildContext(TenonBuildCall& call)
      : Context(call.context),
        Builder(call.builder),
        Node(call.builder, *call.node),
        call_(&call) {}

  /// Whether calls run at once, so that every value can be read.
  [[nodiscard]] bool executes() const { return call_->executes != 0; }

  /// Whether the callback has given any result.
  [[nodiscard]] bool has_results() const { return has_results_; }

 protected:
  [[nodiscard]] TenonBuildCall& raw_call() const { return *call_; }

  void set_result(int index, Value value) {
    call_->results[index] = value.raw();
    has_results_ = true;
  }

 private:
  TenonBuildCall* call_;
  bool has_results_ = false;
};

/// What a decomposition works with. It declines by setting no output. The node's own outputs have
/// their inferred dtypes and shapes, but no elements.
class DecomposeContext : public BuildContext {
 public:
  using BuildContext::BuildContext;

  /// Has no effect on an optional output that the call leaves out.
  void set_output(int index, Value value) {
    if (index < output_count()) {
      set_result(index, value);
    }
  }

  void set_outputs(const Values& values) {
    for (size_t index = 0; index < values.size(); ++index) {
      set_output(static_cast<int>(index), values[index]);
    }
  }
};

/// What a gradient works with. Inputs and outputs that it did not save have only a dtype and shape.
class GradientContext : public BuildContext {
 public:
  using BuildContext::BuildContext;

  /// The gradient that arrives at a floating-point output.
  [[nodiscard]] Value upstream(int output = 0) const {
    return {raw_builder(), output < output_count() ? raw_call().output_gradients[output] : 0};
  }

  /// Those of all the outputs, but absent where none arrives, and not zeros.
  [[nodiscard]] Values upstreams() const {
    const bool is_told =
        raw_call().struct_size > offsetof(TenonBuildCall, reached) && raw_call().reached != nullptr;
    Values values;
    for (int output = 0; output < output_count(); ++output) {
      values.push_back(!is_told || raw_call().reached[output] != 0 ? upstream(output) : Value());
    }
    return values;
  }

  [[nodiscard]] bool wants(int input) const {
    return input < input_count() && raw_call().wanted[input] != 0;
  }

  /// Whether each of the inputs from `first` on is wanted.
  [[nodiscard]] std::vector<bool> wanted(int first = 0) const {
    std::vector<bool> flags;
    for (int input = first; input < input_count(); ++input) {
      flags.push_back(wants(input));
    }
    return flags;
  }

  /// Gives an input its gradient; one that gets none has zeros. The host converts the dtype, and
  /// for an elementwise operator also sums over the axes that were broadcast.
  void set_gradient(int input, Value gradient) {
    if (wants(input)) {
      set_result(input, gradient);
    }
  }

  /// The same for the inputs from `first` on.
  void set_gradients(const Values& gradients, int first = 0) {
    for (const Value gradient : gradients) {
      set_gradient(first++, gradient);
    }
  }
};

/// What a rewrite works with. It declines by setting no output, and what it built is then dropped.
class RewriteContext : public DecomposeContext {
 public:
  using DecomposeContext::DecomposeContext;

  /// The node that makes a value, if there is one. A folded constant has one too.
  [[nodiscard]] std::optional<Node> producer(Value value) const {
    return show(value ? detail::host->producer(raw_builder(), value.raw()) : nullptr);
  }

  /// The node that makes a value, if it calls `op`.
  [[nodiscard]] std::optional<Node> producer(Value value, std::string_view op) const {
    const std::optional<Node> node = producer(value);
    return node && node->op() == op ? node : std::nullopt;
  }

  /// Like `producer`, but only if the value has a single use, and is not folded, so that absorbing
  /// it saves work.
  [[nodiscard]] std::optional<Node> sole_producer(Value value, std::string_view op) const {
    return value && !value.is_constant() && use_count(value) == 1 ? producer(value, op)
                                                                  : std::nullopt;
  }

  /// How often a value is used, as an input of a node or an output of the graph.
  [[nodiscard]] int use_count(Value value) const {
    return detail::host->use_count(raw_builder(), value.raw());
  }

  /// The node of one of those uses; nothing for an output of the graph.
  [[nodiscard]] std::optional<Node> consumer(Value value, int use) const {
    return show(detail::host->consumer(raw_builder(), value.raw(), use));
  }

 private:
  [[nodiscard]] std::optional<Node> show(const TenonNode* node) const {
    return node == nullptr ? std::nullopt : std::optional<Node>(Node(raw_builder(), *node));
  }
};

/// A decomposition: where an input is a 16-bit float, calls the same operator in float32.
inline void compute_in_float32(DecomposeContext& ctx) {
  Values inputs = ctx.inputs();
  bool widened = false;
  for (Value& input : inputs) {
    if (input && kHalves.contains(input.dtype())) {
      input = ctx.call("cast", {input}, {{"dtype", DType::float32}});
      widened = true;
    }
  }
  if (!widened) {
    return;
  }

  const Values results = ctx.add({.op = std::string(ctx.op()),
                                  .inputs = inputs,
                                  .arguments = ctx.arguments(),
                                  .output_count = ctx.output_count(),
                                  .version = ctx.version()});
  for (int index = 0; index < ctx.output_count(); ++index) {
    const DType dtype = ctx.output(index).dtype();
    const Value result = results[index];
    ctx.set_output(
        index, result.dtype() == dtype ? result : ctx.call("cast", {result}, {{"dtype", dtype}}));
  }
}

}  // namespace tenon::sdk
