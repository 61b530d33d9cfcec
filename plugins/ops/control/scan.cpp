#include <cstdint>
#include <tenon/plugin.hpp>
#include <utility>
#include <vector>

#include "body.hpp"
#include "steps_gradient.hpp"

namespace tenon::control {
namespace {

/// The inputs are (states..., sequences..., captures...), and the results (states..., items...).
struct ScanLayout {
  explicit ScanLayout(const Attributes& attributes)
      : body(attributes.attr<Subgraph>("body")),
        states(attributes.attr<int64_t>("states")),
        sequences(attributes.attr<int64_t>("sequences")),
        input_axes(attributes.attr<Ints>("input_axes")),
        output_axes(attributes.attr<Ints>("output_axes")) {
    require(states <= body.output_count(), "the body must give each state");
    require(sequences <= body.input_count() - states, "the body must take each state and sequence");
    require(input_axes.empty() || std::ssize(input_axes) == sequences,
            "'input_axes' must have one axis for each sequence");
    require(output_axes.empty() || std::ssize(output_axes) == body.output_count() - states,
            "'output_axes' must have one axis for each item of the body");
  }

  [[nodiscard]] bool is_sequence(int input) const {
    return input >= states && input < states + sequences;
  }

  [[nodiscard]] int64_t axis_of_input(int input) const {
    return input_axes.empty() ? 0 : input_axes[input - states];
  }

  [[nodiscard]] int64_t axis_of_output(int output) const {
    return output_axes.empty() ? 0 : output_axes[output - states];
  }

  Subgraph body;
  int64_t states;
  int64_t sequences;
  Ints input_axes;
  Ints output_axes;
};

int64_t scan_result_count(const Attributes& attributes) {
  return ScanLayout(attributes).body.output_count();
}

void scan_dtype(DTypeContext& ctx) {
  const ScanLayout layout(ctx);
  std::vector<DType> inputs(ctx.input_count());
  for (int input = 0; input < ctx.input_count(); ++input) {
    inputs[input] = ctx.input(input);
  }

  const std::vector<DType> results = ctx.infer(layout.body, inputs);
  require_same_dtypes(std::span(inputs).first(layout.states), results);
  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, results[output]);
  }
}

constexpr const char* kStateRule = "the body must keep the shapes of its states";

void require_same_state(const Shape& before, const Shape& after) {
  require(may_match(before, after), kStateRule, "\n", after, " is not ", before);
}

void scan_shape(ShapeContext& ctx) {
  const ScanLayout layout(ctx);
  Dim length = Dim::unknown();
  bool has_length = false;
  std::vector<ShapeContext::SubgraphInput> inputs;
  for (int input = 0; input < ctx.input_count(); ++input) {
    ShapeContext::SubgraphInput& given = inputs.emplace_back(ctx.forward(input));
    given.contents = input < layout.states + layout.sequences ? nullptr : given.contents;
    if (layout.is_sequence(input) && given.shape) {
      const Dim size = given.shape->at(layout.axis_of_input(input));
      length = has_length ? ctx.unify(length, size, "the sequences must have one length") : size;
      has_length = true;
      given.shape = given.shape->without_axis(layout.axis_of_input(input));
    }
  }

  const std::vector<PartialShape> results = *ctx.infer(layout.body, inputs, true);
  for (int output = 0; output < ctx.output_count(); ++output) {
    const PartialShape& result = results[output];
    if (output >= layout.states && result) {
      ctx.set_output(output, result->with_axis(layout.axis_of_output(output), length));
    } else if (output < layout.states && ctx.has_rank(output)) {
      require_same_state(ctx.input(output), result.value_or(ctx.input(output)));
      ctx.set_output(output, ctx.input(output));
    }
  }
}

/// In a plan it declines, and is called in each run: one plan of the body then serves every step.
void scan_decompose(DecomposeContext& ctx) {
  if (!ctx.executes()) {
    return;
  }

  const ScanLayout layout(ctx);
  const auto first = static_cast<int>(layout.states);
  const int64_t length = ctx.input(first).shape().at(layout.axis_of_input(first)).value();
  Values inputs = ctx.inputs();
  std::vector<Values> items(ctx.output_count());
  for (int64_t step = 0; step < length; ++step) {
    ctx.check_cancelled();
    const Value index = ctx.scalar(step, DType::int64);
    for (int input = first; layout.is_sequence(input); ++input) {
      const Value item =
          ctx.call("take", {ctx.input(input), index}, {{"axis", layout.axis_of_input(input)}});
      const Value old = std::exchange(inputs[input], item);
      ctx.release(step > 0 ? old : Value());
    }
    ctx.release(index);

    const Values results = ctx.call_graph(layout.body, inputs);
    for (int state = 0; state < first; ++state) {
      const Value old = std::exchange(inputs[state], results[state]);
      require_same_state(old.shape(), results[state].shape());
      ctx.release(step > 0 ? old : Value());
    }
    for (int output = first; output < ctx.output_count(); ++output) {
      items[output].push_back(results[output]);
    }
  }

  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, output < first ? inputs[output]
                                          : stack_items(ctx, output, items[output],
                                                        layout.axis_of_output(output)));
  }
}

void scan_gradient(GradientContext& ctx) {
  const ScanLayout layout(ctx);
  steps_gradient(ctx, {.body = layout.body,
                       .states = static_cast<int>(layout.states),
                       .sequences = static_cast<int>(layout.sequences),
                       .input_axes = layout.input_axes,
                       .output_axes = layout.output_axes});
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("scan", scan_shape, scan_dtype)
      .doc(
          "Runs a body from (states, one item of each sequence, captures) to (states, items) for "
          "each step along the sequences, and gives the last states and the stacked items.")
      .example("10., [1., 2., 3.], states=1, body=graph(total, x) { add(total, x), total }",
               "16., [10., 11., 13.]")
      .variadic_input("operands")
      .variadic_output("results", scan_result_count)
      .required_attr<Subgraph>("body")
      .attr("states", 0)
      .range(0)
      .attr("sequences", 1)
      .range(1)
      .attr("input_axes", Ints())
      .attr("output_axes", Ints())
      .data_dependent()
      .decompose(scan_decompose)
      .gradient(scan_gradient, {"operands"});
}

}  // namespace tenon::control
