// Rules that move the arithmetic after a convolution, if it involves no other tensor, into the
// convolution's activation. They know no function by its name, and so take any spelling of one.
#include <cmath>
#include <optional>
#include <string_view>

#include "activation.hpp"
#include "patterns/arithmetic_patterns.hpp"

namespace tenon::nn {
namespace {

using namespace sdk;
using StepKind = Step::Kind;

constexpr size_t kMostSteps = 24;

/// Steps that lead from `source` to another value.
struct Chain {
  Value source;
  Activation steps = {};
};

std::optional<float> step_number(Value value) {
  const std::optional<double> number =
      value.dtype() == DType::float32 ? constant_number(value) : std::nullopt;
  return number && !std::isnan(*number) ? std::optional(static_cast<float>(*number)) : std::nullopt;
}

std::optional<Chain> arithmetic_step(const Node& node) {
  const std::string_view op = node.op();
  const bool commutes = op == "add" || op == "multiply";
  const int side = commutes && step_number(node.input(0)) ? 1 : 0;
  const std::optional<float> number = step_number(node.input(1 - side));
  if (!number) {
    return std::nullopt;
  }

  const StepKind kind = op == "multiply" ? StepKind::multiply
                        : op == "divide" ? StepKind::divide
                                         : StepKind::add;
  return Chain{node.input(side), {{kind, op == "subtract" ? -*number : *number}}};
}

/// The step that a node takes from one of its inputs, if the others are numbers.
std::optional<Chain> single_step(const Node& node) {
  const std::string_view op = node.op();
  const auto from_first = [&](Step step) { return Chain{node.input(0), {step}}; };
  if (op == "add" || op == "subtract" || op == "multiply" || op == "divide") {
    return arithmetic_step(node);
  }
  if (op == "clip" && step_number(node.input(1)) && step_number(node.input(2))) {
    return from_first({StepKind::clip, *step_number(node.input(1)), *step_number(node.input(2))});
  }
  if (op == "relu") {
    return from_first({StepKind::clip, 0, INFINITY});
  }
  if (op == "sigmoid" || op == "tanh") {
    return from_first({op == "tanh" ? StepKind::tanh : StepKind::sigmoid});
  }
  if (op == "gelu" && !node.attr<bool>("approximate")) {
    return from_first({StepKind::gelu, node.attr<bool>("strict") ? 1.0F : 0.0F});
  }
  return std::nullopt;
}

/// The single steps that lead to a value, as far back as nothing else uses their results.
Chain branch_to(const RewriteContext& ctx, Value value) {
  Chain branch{value};
  while (branch.steps.size() <= kMostSteps && !branch.source.is_constant() &&
         ctx.use_count(branch.source) == 1) {
    const std::optional<Node> node = ctx.producer(branch.source);
    const std::optional<Chain> step = node ? single_step(*node) : std::nullopt;
    if (!step) {
      break;
    }
    branch.source = step->source;
    branch.steps.insert(branch.steps.begin(), step->steps.front());
  }
  return branch;
}

void extend(Activation& steps, const Activation& more) {
  steps.insert(steps.end(), more.begin(), more.end());
}

/// Replaces the node, if a convolution makes the chain's source and only the chain uses that.
void absorb_chain(RewriteContext& ctx, const Chain& chain, int uses) {
  const std::optional<Node> conv = conv_before(ctx, chain.source);
  if (!conv || ctx.use_count(chain.source) != uses || ctx.output().dtype() != DType::float32 ||
      !have_same_type(chain.source, ctx.output())) {
    return;
  }

  Activation steps = activation_of(*conv);
  extend(steps, chain.steps);
  if (steps.size() <= kMostSteps) {
    ctx.set_output(0, ctx.call("activated_conv", conv->inputs(),
                               conv->arguments({activation_argument(steps)})));
  }
}

void absorb_step(RewriteContext& ctx) {
  if (const std::optional<Chain> step = single_step(ctx)) {
    absorb_chain(ctx, *step, 1);
  }
}

/// f(x) * g(x), such as SiLU and the hard swish.
void absorb_gate(RewriteContext& ctx) {
  Chain first = branch_to(ctx, ctx.input(0));
  Chain second = branch_to(ctx, ctx.input(1));
  if (first.source != second.source) {
    return;
  }
  if (first.steps.empty()) {
    std::swap(first, second);
  }

  if (second.steps.empty() && first.steps.size() == 1 && first.steps[0].kind == StepKind::sigmoid) {
    absorb_chain(ctx, {first.source, {{StepKind::swish}}}, 2);
    return;
  }

  Chain gate{first.source, {{StepKind::keep}}};
  extend(gate.steps, first.steps);
  if (!second.steps.empty()) {
    gate.steps.push_back({StepKind::swap});
    extend(gate.steps, second.steps);
  }
  gate.steps.push_back({StepKind::times_kept});
  absorb_chain(ctx, gate, 2);
}

/// where(x > 0, x, f(x)), such as the leaky ReLU.
void absorb_rectifier(RewriteContext& ctx) {
  const Value x = ctx.input(1);
  const std::optional<Node> test = ctx.sole_producer(ctx.input(0), "greater");
  if (!test || test->input(0) != x || step_number(test->input(1)) != 0.0F) {
    return;
  }

  const Chain below = branch_to(ctx, ctx.input(2));
  if (below.source == x) {
    Chain rectifier{x, {{StepKind::keep}}};
    extend(rectifier.steps, below.steps);
    rectifier.steps.push_back({StepKind::rectify});
    absorb_chain(ctx, rectifier, 3);
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  // Only `conv` has its channels moved, and separable blocks are then joined with their
  // activations.
  const RewriteOptions options{
      .device = "cpu", .stage = (stages::kLayout + stages::kJoining) / 2, .takes_symbols = true};
  for (const char* op :
       {"add", "subtract", "multiply", "divide", "clip", "relu", "sigmoid", "tanh", "gelu"}) {
    plugin.rewrite("fuse_conv_activation", op, absorb_step, options);
  }
  plugin.rewrite("fuse_conv_gate", "multiply", absorb_gate, options);
  plugin.rewrite("fuse_conv_rectifier", "where", absorb_rectifier, options);
}

}  // namespace tenon::nn
