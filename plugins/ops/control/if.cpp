#include <cstdint>
#include <optional>
#include <tenon/plugin.hpp>
#include <vector>

#include "body.hpp"

namespace tenon::control {
namespace {

using ResultShapes = std::vector<PartialShape>;

Subgraph branch_for(const Attributes& attributes, bool condition) {
  return attributes.attr<Subgraph>(condition ? "then_branch" : "else_branch");
}

int64_t if_result_count(const Attributes& attributes) {
  const int count = branch_for(attributes, true).output_count();
  require(branch_for(attributes, false).output_count() == count,
          "the branches must have the same number of results");
  return count;
}

void if_dtype(DTypeContext& ctx) {
  std::vector<DType> captures;
  for (int input = 1; input < ctx.input_count(); ++input) {
    captures.push_back(ctx.input(input));
  }

  const std::vector<DType> if_true = ctx.infer(branch_for(ctx, true), captures);
  const std::vector<DType> if_false = ctx.infer(branch_for(ctx, false), captures);
  for (int result = 0; result < ctx.output_count(); ++result) {
    require(if_true[result] == if_false[result], "the branches must agree on their dtypes\nresult ",
            result, ": ", if_true[result], " is not ", if_false[result]);
    ctx.set_output(result, if_true[result]);
  }
}

ResultShapes infer_branches(ShapeContext& ctx) {
  std::vector<ShapeContext::SubgraphInput> captures;
  for (int input = 1; input < ctx.input_count(); ++input) {
    captures.push_back(ctx.forward(input));
  }

  const Dim condition = ctx.has_contents(0) ? ctx.integers(0)[0] : Dim::unknown();
  if (condition.is_known()) {
    return *ctx.infer(branch_for(ctx, !condition.is(0)), captures, true);
  }

  // A branch that conflicts with these shapes is one that no successful run takes.
  std::optional<ResultShapes> if_true = ctx.infer(branch_for(ctx, true), captures, false);
  const std::optional<ResultShapes> if_false =
      ctx.infer(branch_for(ctx, false), captures, !if_true.has_value());
  if (!if_true || !if_false) {
    return if_true ? *if_true : *if_false;
  }

  for (size_t result = 0; result < if_true->size(); ++result) {
    (*if_true)[result] = common_shape((*if_true)[result], (*if_false)[result]);
  }
  return *if_true;
}

void if_shape(ShapeContext& ctx) {
  if (ctx.has_rank(0)) {
    for (const Dim size : ctx.input(0)) {
      constexpr const char* kRule = "'condition' must have one element";
      require(!surely_different(size, 1), kRule, "\nits shape is ", ctx.input(0));
      ctx.unify(size, 1, kRule);
    }
  }

  const ResultShapes shapes = infer_branches(ctx);
  for (int result = 0; result < ctx.output_count(); ++result) {
    if (shapes[result]) {
      ctx.set_output(result, *shapes[result]);
    }
  }
}

/// It declines until the condition can be read: in a plan if it is constant, and else in each run.
void if_decompose(DecomposeContext& ctx) {
  const bool condition = ctx.input(0).read().item<bool>();
  ctx.set_outputs(ctx.call_graph(branch_for(ctx, condition), ctx.inputs(1)));
}

/// Only the rank is declared, as a branch that is not taken need not fit the sizes.
Value add_branch_input(const SubgraphBuilder& branch, Value like) {
  const PartialShape shape = like.partial_shape();
  return branch.add_input(like.dtype(),
                          shape ? Shape::filled(shape->rank(), Dim::unknown()) : shape);
}

/// A graph from the captures and the gradients that arrive to the gradients that are wanted.
Subgraph backward_branch(const GradientContext& ctx, bool condition) {
  const SubgraphBuilder branch = SubgraphBuilder::begin(ctx);
  Values captures = ctx.inputs(1);
  Values arriving = ctx.upstreams();
  for (Values* values : {&captures, &arriving}) {
    for (Value& value : *values) {
      value = value ? add_branch_input(branch, value) : value;
    }
  }

  const std::vector<bool> wanted = ctx.wanted(1);
  const Values found =
      branch.call_graph_gradient(branch_for(ctx, condition), captures, arriving, wanted);
  for (size_t capture = 0; capture < captures.size(); ++capture) {
    if (wanted[capture]) {
      branch.add_output(or_zeros_like(found[capture], captures[capture]));
    }
  }
  return branch.finish();
}

/// Where the condition is not known yet, it is an `if` over the branches' gradients.
void if_gradient(GradientContext& ctx) {
  if (const std::optional<TensorView> condition = ctx.input(0).try_read()) {
    const Subgraph taken = branch_for(ctx, condition->item<bool>());
    ctx.set_gradients(ctx.call_graph_gradient(taken, ctx.inputs(1), ctx.upstreams(), ctx.wanted(1)),
                      1);
    return;
  }

  Values operands = ctx.inputs();
  for (const Value gradient : ctx.upstreams()) {
    if (gradient) {
      operands.push_back(gradient);
    }
  }
  const Subgraph if_true = backward_branch(ctx, true);
  const Values found = ctx.add(
      {.op = "if",
       .inputs = operands,
       .arguments = {{"then_branch", if_true}, {"else_branch", backward_branch(ctx, false)}},
       .output_count = if_true.output_count()});

  auto next = found.begin();
  for (int input = 1; input < ctx.input_count(); ++input) {
    if (ctx.wants(input)) {
      ctx.set_gradient(input, *next++);
    }
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("if", if_shape, if_dtype)
      .doc("Runs one of two graphs on the captures, as the condition chooses.")
      .example(
          "false, [1., 2.], then_branch=graph(x) { add(x, x) }, "
          "else_branch=graph(x) { negative(x) }",
          "[-1., -2.]")
      .contents_input("condition", DType::boolean)
      .variadic_input("captures")
      .optional()
      .variadic_output("results", if_result_count)
      .required_attr<Subgraph>("then_branch")
      .required_attr<Subgraph>("else_branch")
      .data_dependent()
      .decompose(if_decompose)
      .gradient(if_gradient, {"condition", "captures"});
}

}  // namespace tenon::control
