#include <cstdint>
#include <string_view>
#include <tenon/plugin.hpp>
#include <vector>

#include "foreign/recurrent_activations.hpp"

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
        recurrent_activations(given.empty() ? usual : given, attributes.attr<Floats>("alphas"),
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

/// One direction of a layer, unrolled over time.
class RecurrentPass {
 public:
  RecurrentPass(const DecomposeContext& ctx, const RecurrentLayer& layer, int64_t direction)
      : ctx_(ctx),
        layer_(layer),
        direction_(direction),
        state_shape_(ctx.output().shape().slice(2, 4).extents()),
        zeros_(ctx.call("zeros", {ctx.integers(state_shape_)}, {{"dtype", ctx.output().dtype()}})),
        recurrence_(ctx.call("transpose", {own(recurrent_input::kRecurrence)})),
        bias_(own(recurrent_input::kBias)),
        peepholes_(own(recurrent_input::kPeepholes)),
        hidden_(ctx.input(recurrent_input::kHidden) ? own(recurrent_input::kHidden) : zeros_),
        cell_(ctx.input(recurrent_input::kCell) ? own(recurrent_input::kCell) : zeros_) {}

  /// The hidden state of each step, and the last hidden and cell states.
  Values run() {
    using namespace recurrent_input;
    const int64_t steps = ctx_.input(kSequence).shape()[0].value();
    const bool is_reversed =
        direction_ == 1 || ctx_.attr<std::string_view>("direction") == "reverse";
    const Value driven = affine(ctx_.input(kSequence), ctx_.call("transpose", {own(kWeights)}),
                                part(bias_, 0, layer_.gates));
    const Value lengths = ctx_.input(kLengths)
                              ? ctx_.call("expand_dims", {ctx_.input(kLengths)}, {{"axes", {1}}})
                              : Value();

    Values history(steps);
    for (int64_t step = 0; step < steps; ++step) {
      ctx_.check_cancelled();
      const int64_t time = is_reversed ? steps - 1 - step : step;
      const Value index = ctx_.scalar(time, DType::int64);
      const Value old_hidden = hidden_;
      const Value old_cell = cell_;
      advance(ctx_.call("take", {driven, index}));

      // Past its end a sequence keeps its state, and gives zeros.
      history[time] = hidden_;
      if (lengths) {
        const Value is_live = ctx_.call("less", {index, lengths});
        history[time] = ctx_.call("where", {is_live, hidden_, zeros_});
        hidden_ = ctx_.call("where", {is_live, hidden_, old_hidden});
        cell_ = ctx_.call("where", {is_live, cell_, old_cell});
      }
    }

    const Value stacked = steps > 0 ? ctx_.call("stack", history)
                                    : ctx_.call("broadcast_to", {zeros_},
                                                {{"shape", {0, state_shape_[0], state_shape_[1]}}});
    return {stacked, hidden_, cell_};
  }

 private:
  /// This direction's share of an input, if that is present.
  [[nodiscard]] Value own(int input) const {
    return ctx_.input(input)
               ? ctx_.call("take", {ctx_.input(input), ctx_.scalar(direction_, DType::int64)})
               : Value();
  }

  /// The columns of some gates, if the value is present.
  [[nodiscard]] Value part(Value value, int64_t first, int64_t count = 1) const {
    const int64_t hidden = state_shape_[1];
    return value ? ctx_.call("slice", {value},
                             {{"starts", {first * hidden}},
                              {"stops", {(first + count) * hidden}},
                              {"axes", {-1}}})
                 : value;
  }

  [[nodiscard]] Value affine(Value x, Value weights, Value bias) const {
    const Value product = ctx_.call("matmul", {x, weights});
    return bias ? product + bias : product;
  }

  /// What a state adds to some gates.
  [[nodiscard]] Value fed_back(Value state, int64_t first, int64_t count) const {
    return affine(state, part(recurrence_, first, count), part(bias_, layer_.gates + first, count));
  }

  [[nodiscard]] Value activate(int64_t number, Value x) const {
    const RecurrentActivation& activation =
        layer_.activations[(direction_ * layer_.activations_per_direction) + number];
    return activation.function(ctx_, x, activation.alpha, activation.beta);
  }

  [[nodiscard]] Value gate(int64_t activation, Value x) const {
    if (ctx_.has_attr("clip")) {
      const Value limit = ctx_.scalar(ctx_.attr<double>("clip"), x.dtype());
      x = ctx_.call("clip", {x, -limit, limit});
    }
    return activate(activation, x);
  }

  void advance(Value driven) {
    if (layer_.kind == "lstm") {
      advance_lstm(driven + fed_back(hidden_, 0, layer_.gates));
    } else if (layer_.kind == "gru") {
      advance_gru(driven);
    } else {
      hidden_ = gate(0, driven + fed_back(hidden_, 0, 1));
    }
  }

  /// The gates are update, reset and candidate.
  void advance_gru(Value driven) {
    const Value gates = gate(0, part(driven, 0, 2) + fed_back(hidden_, 0, 2));
    const Value update = part(gates, 0);
    const Value reset = part(gates, 1);
    const Value recalled = ctx_.attr<bool>("linear_before_reset") ? reset * fed_back(hidden_, 2, 1)
                                                                  : fed_back(reset * hidden_, 2, 1);
    hidden_ = ((1 - update) * gate(1, part(driven, 2) + recalled)) + (update * hidden_);
  }

  /// The gates are input, output, forget and candidate.
  void advance_lstm(Value sums) {
    const auto peeping_gate = [&](int64_t number) {
      return gate(0, peepholes_ ? part(sums, number) + (part(peepholes_, number) * cell_)
                                : part(sums, number));
    };
    const Value input = peeping_gate(0);
    const Value forget = ctx_.attr<bool>("input_forget") ? 1 - input : peeping_gate(2);
    cell_ = (forget * cell_) + (input * gate(1, part(sums, 3)));
    hidden_ = peeping_gate(1) * activate(2, cell_);
  }

  const DecomposeContext& ctx_;
  const RecurrentLayer& layer_;
  int64_t direction_;
  Extents state_shape_;
  Value zeros_;
  Value recurrence_;
  Value bias_;
  Value peepholes_;
  Value hidden_;
  Value cell_;
};

void recurrent_decomposition(DecomposeContext& ctx) {
  // A longer sequence runs step by step, rather than swell a plan.
  constexpr int64_t kMostPlannedSteps = 512;

  compute_in_float32(ctx);
  if (ctx.has_results() ||
      (!ctx.executes() && ctx.input(0).shape()[0].value() > kMostPlannedSteps)) {
    return;
  }

  const RecurrentLayer layer(ctx);
  std::vector<Values> parts(ctx.output_count());
  for (int64_t direction = 0; direction < layer.directions; ++direction) {
    const Values results = RecurrentPass(ctx, layer, direction).run();
    for (int output = 0; output < ctx.output_count(); ++output) {
      parts[output].push_back(results[output]);
    }
  }
  for (int output = 0; output < ctx.output_count(); ++output) {
    ctx.set_output(output, ctx.call("stack", parts[output], {{"axis", -3}}));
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
