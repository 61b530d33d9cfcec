// ONNX's recurrent layers hold both directions in each operand, and Tenon's run one.

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

#include "recurrent_activations.hpp"

namespace tenon::onnx_format {
namespace {

using namespace sdk;

/// The inputs of onnx.recurrent, which are those of LSTM.
namespace recurrent_input {
constexpr int kSequence = 0;
constexpr int kWeights = 1;
constexpr int kRecurrence = 2;
constexpr int kBias = 3;
constexpr int kLengths = 4;
constexpr int kHidden = 5;
constexpr int kCell = 6;
constexpr int kPeepholes = 7;
}  // namespace recurrent_input

void take_parameter(Floats& rest, double& parameter) {
  if (!rest.empty()) {
    parameter = rest.front();
    rest = rest.subspan(1);
  }
}

/// Each takes the parameters that it needs from the fronts of the lists, while those last.
std::vector<RecurrentActivation> named_activations(std::string_view names, Floats alphas,
                                                   Floats betas) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  std::vector<RecurrentActivation> activations;
  for (const std::string_view name : words_of(names)) {
    const auto* found = std::ranges::find_if(kRecurrentActivations, [&](const auto& known) {
      return std::ranges::equal(name, known.onnx_name, {}, lower, lower);
    });
    require(found != kRecurrentActivations.end(), "there is no activation '", name, "'");

    RecurrentActivation& activation = activations.emplace_back(*found);
    if (found->parameter_count >= 1) {
      take_parameter(alphas, activation.alpha);
    }
    if (found->parameter_count == 2) {
      take_parameter(betas, activation.beta);
    }
  }
  return activations;
}

/// What the attributes say of a layer.
struct RecurrentLayer {
  explicit RecurrentLayer(const Attributes& attributes)
      : kind(attributes.attr<std::string_view>("kind")),
        directions(attributes.attr<std::string_view>("direction") == "bidirectional" ? 2 : 1) {
    std::string_view usual = "tanh tanh";
    if (kind == "gru") {
      gates = 3;
      usual = "sigmoid tanh sigmoid tanh";
    } else if (kind == "lstm") {
      gates = 4;
      usual = "sigmoid tanh tanh sigmoid tanh tanh";
    }
    activations_per_direction = gates == 1 ? 1 : gates - 1;

    const auto given = attributes.attr<std::string_view>("activations");
    activations =
        named_activations(given.empty() ? usual : given, attributes.attr<Floats>("alphas"),
                          attributes.attr<Floats>("betas"));
    require(std::ssize(activations) >= directions * activations_per_direction,
            "'activations' must name ", activations_per_direction, " for each direction");
  }

  std::string_view kind;
  int64_t directions;
  int64_t gates = 1;
  int64_t activations_per_direction;
  std::vector<RecurrentActivation> activations;
};

void recurrent_dtype(DTypeContext& ctx) {
  using namespace recurrent_input;
  for (const int input : {kWeights, kRecurrence, kBias, kHidden, kCell, kPeepholes}) {
    ctx.convert_input(input, ctx.input(kSequence));
  }
  ctx.set_outputs(ctx.input(kSequence));
}

void recurrent_shape(ShapeContext& ctx) {
  using namespace recurrent_input;
  const RecurrentLayer layer(ctx);
  require(layer.kind == "lstm" ||
              (!ctx.has_input(kCell) && !ctx.has_input(kPeepholes) && ctx.output_count() <= 2),
          "only an LSTM has a cell and peepholes");

  const Dim any = Dim::unknown();
  const Dim declared = ctx.has_attr("hidden_size") ? ctx.attr<int64_t>("hidden_size") : any;
  const Shape x =
      ctx.unify_input(kSequence, {any, any, any}, "'x' must have the axes (time, batch, features)");
  constexpr const char* kRecurrenceRule =
      "'recurrence' must have the axes (directions, gates * hidden, hidden)";
  const Dim hidden =
      ctx.unify_input(kRecurrence, {layer.directions, any, declared}, kRecurrenceRule)[2];

  const Shape state{layer.directions, x[1], hidden};
  const auto expect = [&](int input, const Shape& shape, const char* rule) {
    if (ctx.has_input(input)) {
      ctx.unify_input(input, shape, rule);
    }
  };
  expect(kRecurrence, {layer.directions, layer.gates * hidden, hidden}, kRecurrenceRule);
  expect(kWeights, {layer.directions, layer.gates * hidden, x[2]},
         "'weights' must have the axes (directions, gates * hidden, features)");
  expect(kBias, {layer.directions, 2 * layer.gates * hidden},
         "'bias' must have the axes (directions, 2 * gates * hidden)");
  expect(kLengths, {x[1]}, "'lengths' must have one entry for each sequence");
  expect(kHidden, state, "'hidden' must have the axes (directions, batch, hidden)");
  expect(kCell, state, "'cell' must have the axes (directions, batch, hidden)");
  expect(kPeepholes, {layer.directions, 3 * hidden},
         "'peepholes' must have the axes (directions, 3 * hidden)");

  ctx.set_output(0, state.with_axis(0, x[0]));
  ctx.set_output(1, state);
  ctx.set_output(2, state);
}

Arguments pass_arguments(const Attributes& call, const RecurrentLayer& layer, int64_t direction) {
  std::string names;
  std::vector<double> alphas;
  std::vector<double> betas;
  const int64_t count = layer.activations_per_direction;
  for (const RecurrentActivation& one :
       std::span(layer.activations).subspan(direction * count, count)) {
    names += to_text(names.empty() ? "" : " ", one.name);
    alphas.push_back(one.alpha);
    betas.push_back(one.beta);
  }

  Arguments arguments = {
      {"reverse", direction == 1 || call.attr<std::string_view>("direction") == "reverse"},
      {"activations", names},
      {"alphas", Floats(alphas)},
      {"betas", Floats(betas)}};
  if (call.has_attr("clip")) {
    arguments.emplace_back("clip", call.attr<double>("clip"));
  }
  if (layer.kind == "gru") {
    arguments.emplace_back("gates", "zrn");
    arguments.emplace_back("reset_first", !call.attr<bool>("linear_before_reset"));
  } else if (layer.kind == "lstm") {
    arguments.emplace_back("gates", "iofg");
    arguments.emplace_back("coupled", call.attr<bool>("input_forget"));
  }
  return arguments;
}

/// The history and the last states of one direction.
Values run_direction(const DecomposeContext& ctx, const RecurrentLayer& layer, int64_t direction) {
  using namespace recurrent_input;
  const auto own = [&](int input) {
    if (!ctx.input(input)) {
      return Value();
    }
    const Value row = ctx.call("slice", {ctx.input(input)},
                               {{"starts", {direction}}, {"stops", {direction + 1}}});
    return ctx.call("squeeze", {row}, {{"axes", {0}}});
  };

  Values biases(2);
  if (ctx.input(kBias)) {
    biases = ctx.add(
        {.op = "split", .inputs = {own(kBias)}, .arguments = {{"count", 2}}, .output_count = 2});
  }
  Values inputs = {ctx.input(kSequence), own(kWeights), own(kRecurrence), biases[0], biases[1],
                   ctx.input(kLengths),  own(kHidden)};
  const bool has_cell = layer.kind == "lstm";
  if (has_cell) {
    inputs.insert(inputs.end(), {own(kCell), own(kPeepholes)});
  }
  return ctx.add({.op = std::string(layer.kind),
                  .inputs = inputs,
                  .arguments = pass_arguments(ctx, layer, direction),
                  .output_count = has_cell ? 3 : 2});
}

void recurrent_decomposition(DecomposeContext& ctx) {
  const RecurrentLayer layer(ctx);
  const Values first = run_direction(ctx, layer, 0);
  const Values second = layer.directions == 2 ? run_direction(ctx, layer, 1) : Values();

  constexpr int64_t kDirectionAxis = -3;
  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, second.empty() ? ctx.call("expand_dims", {first[output]},
                                                     {{"axes", {kDirectionAxis}}})
                                          : ctx.call("stack", {first[output], second[output]},
                                                     {{"axis", kDirectionAxis}}));
  }
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.recurrent", recurrent_shape, recurrent_dtype)
      .doc("Runs an RNN, GRU or LSTM layer over a batch of sequences whose first axis is time.")
      .example("[[[1.]], [[2.]]], [[[3.]]], [[[0.5]]], activations='relu'",
               "[[[[3.]]], [[[7.5]]]], [[[7.5]]]")
      .input("x", kFloats)
      .input("weights", kFloats)
      .input("recurrence", kFloats)
      .input("bias", kFloats)
      .optional()
      .input("lengths", DType::int32 | DType::int64)
      .optional()
      .input("hidden", kFloats)
      .optional()
      .input("cell", kFloats)
      .optional()
      .input("peepholes", kFloats)
      .optional()
      .output("history")
      .output("last_hidden")
      .optional()
      .output("last_cell")
      .optional()
      .attr("kind", "rnn")
      .choices("rnn|gru|lstm")
      .attr("direction", "forward")
      .choices("forward|reverse|bidirectional")
      .optional_attr<int64_t>("hidden_size")
      .range(0)
      .attr("activations", "")
      .attr("alphas", Floats())
      .attr("betas", Floats())
      .optional_attr<double>("clip")
      .range(0)
      .attr("linear_before_reset", false)
      .attr("input_forget", false)
      .decompose(recurrent_decomposition);
}

}  // namespace tenon::onnx_format
