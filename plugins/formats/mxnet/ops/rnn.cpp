#include <array>
#include <string_view>
#include <tenon/plugin.hpp>

namespace tenon::mxnet {
namespace {

using namespace sdk;

enum RnnInput { kSequence, kParameters, kState, kCell };

/// What the attributes fix of a recurrent network.
struct Network {
  explicit Network(const Attributes& call)
      : mode(call.attr<std::string_view>("mode")),
        hidden(call.attr<int64_t>("state_size")),
        layers(call.attr<int64_t>("num_layers")),
        directions(call.attr<bool>("bidirectional") ? 2 : 1),
        gates((Dim(hidden) * (mode == "lstm" ? 4 : (mode == "gru" ? 3 : 1))).value()) {}

  /// The weights come first, by layer and then direction, and the biases after them in that order.
  [[nodiscard]] Dim weight_count(Dim features) const {
    const Dim later_inputs = Dim(layers - 1) * directions * hidden;
    return (features + later_inputs + (Dim(layers) * hidden)) * gates * directions;
  }

  [[nodiscard]] Dim bias_count() const { return Dim(layers) * directions * gates * 2; }

  std::string_view mode;
  int64_t hidden;
  int64_t layers;
  int64_t directions;

  /// The rows of each matrix.
  int64_t gates;
};

void rnn_shape(ShapeContext& ctx) {
  const Network network(ctx);
  require(ctx.has_input(kCell) == (network.mode == "lstm"),
          "an LSTM, and nothing else, needs 'cell'");
  require(ctx.output_count() < 3 || network.mode == "lstm", "only an LSTM has a last cell");

  const Shape data = ctx.unify_input(kSequence, Shape::filled(3, Dim::unknown()),
                                     "'data' must have the axes (time, batch, features)");
  ctx.unify_input(kParameters, {network.weight_count(data[2]) + network.bias_count()},
                  "'parameters' must hold every weight and bias");

  Shape state{Dim(network.layers) * network.directions, data[1], network.hidden};
  for (const int input : {kState, kCell}) {
    if (ctx.has_input(input)) {
      state = ctx.unify_input(input, state, "a state must have the axes (layer, batch, hidden)");
    }
  }
  ctx.set_output(0, {data[0], state[1], Dim(network.hidden) * network.directions});
  ctx.set_output(1, state);
  ctx.set_output(2, state);
}

/// Writes out every step, so the length of the sequence must be known.
class Unrolling {
 public:
  explicit Unrolling(const DecomposeContext& ctx)
      : ctx_(ctx),
        network_(ctx),
        steps_(ctx.input(kSequence).shape()[0].value()),
        features_(ctx.input(kSequence).shape()[2].value()),
        next_bias_(network_.weight_count(features_).value()) {}

  /// The last layer's outputs, and the last state and cell of every layer.
  Values run() {
    Value sequence = ctx_.input(kSequence);
    std::array<Values, 2> last;
    for (int64_t layer = 0; layer < network_.layers; ++layer) {
      Values ways;
      for (int64_t direction = 0; direction < network_.directions; ++direction) {
        const int64_t place = (layer * network_.directions) + direction;
        state_ = first_state(kState, place);
        cell_ = ctx_.input(kCell) ? first_state(kCell, place) : state_;
        ways.push_back(sweep(sequence, direction == 1));
        last[0].push_back(state_);
        last[1].push_back(cell_);
      }
      sequence = ctx_.call("concat", ways, {{"axis", 2}});
      features_ = network_.hidden * network_.directions;
    }
    return {sequence, ctx_.call("stack", last[0]), ctx_.call("stack", last[1])};
  }

 private:
  [[nodiscard]] Value row(Value stacked, int64_t place) const {
    const Value part = ctx_.call("slice", {stacked}, {{"starts", {place}}, {"stops", {place + 1}}});
    return ctx_.call("squeeze", {part}, {{"axes", {0}}});
  }

  /// Zeros are made from the data, so that an exported model needs no size that flows backward.
  [[nodiscard]] Value first_state(int input, int64_t place) const {
    if (!ctx_.attr<bool>("starts_at_zero")) {
      return row(ctx_.input(input), place);
    }
    const Value batch = ctx_.call("shape", {ctx_.input(kSequence)}, {{"start", 1}, {"stop", 2}});
    const Value shape = ctx_.call("concat", {batch, ctx_.integers(Extents{network_.hidden})});
    return ctx_.call("zeros", {shape}, {{"dtype", ctx_.output().dtype()}});
  }

  Value take(int64_t& next, int64_t count) const {
    next += count;
    return ctx_.call("slice", {ctx_.input(kParameters)},
                     {{"starts", {next - count}}, {"stops", {next}}});
  }

  /// Transposed, to multiply from the right.
  Value take_matrix(int64_t columns) {
    const Value flat = take(next_weight_, network_.gates * columns);
    return ctx_.call("transpose",
                     {ctx_.call("reshape", {flat}, {{"shape", {network_.gates, columns}}})});
  }

  Value sweep(Value sequence, bool backward) {
    const Value input_weight = take_matrix(features_);
    const Value hidden_weight = take_matrix(network_.hidden);
    const Value driven =
        ctx_.call("matmul", {sequence, input_weight}) + take(next_bias_, network_.gates);
    const Value hidden_bias = take(next_bias_, network_.gates);
    if (steps_ == 0) {
      return ctx_.call("slice", {driven},
                       {{"starts", {0}}, {"stops", {network_.hidden}}, {"axes", {2}}});
    }

    Values outputs(steps_);
    for (int64_t step = 0; step < steps_; ++step) {
      const int64_t time = backward ? steps_ - 1 - step : step;
      advance(row(driven, time), ctx_.call("matmul", {state_, hidden_weight}) + hidden_bias);
      outputs[time] = state_;
    }
    return ctx_.call("stack", outputs);
  }

  [[nodiscard]] Values gates_of(Value all, int count) const {
    return ctx_.add({.op = "split",
                     .inputs = {all},
                     .arguments = {{"count", count}, {"axis", 1}},
                     .output_count = count});
  }

  void advance(Value from_input, Value from_state) {
    const auto sigmoid = [this](Value x) { return ctx_.call("sigmoid", {x}); };
    const auto tanh = [this](Value x) { return ctx_.call("tanh", {x}); };
    if (network_.mode == "lstm") {
      const Values gates = gates_of(from_input + from_state, 4);
      cell_ = (sigmoid(gates[1]) * cell_) + (sigmoid(gates[0]) * tanh(gates[2]));
      state_ = sigmoid(gates[3]) * tanh(cell_);
    } else if (network_.mode == "gru") {
      const Values input = gates_of(from_input, 3);
      const Values state = gates_of(from_state, 3);
      const Value update = sigmoid(input[1] + state[1]);
      const Value fresh = tanh(input[2] + (sigmoid(input[0] + state[0]) * state[2]));
      state_ = ((1 - update) * fresh) + (update * state_);
    } else {
      state_ = ctx_.call(network_.mode == "rnn_tanh" ? "tanh" : "relu", {from_input + from_state});
    }
  }

  const DecomposeContext& ctx_;
  Network network_;
  int64_t steps_;
  int64_t features_;
  int64_t next_weight_ = 0;
  int64_t next_bias_;
  Value state_;
  Value cell_;
};

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("mxnet.rnn", rnn_shape, promote_inputs)
      .doc("Runs layers of recurrent cells, whose weights and biases are packed in one vector.")
      .example("[[[1.]], [[2.]]], [1., 2., 0.25, 0.25], [[[1.]]], mode='rnn_relu', state_size=1",
               "[[[3.5]], [[9.5]]]")
      .input("data", kFloats)
      .input("parameters", kFloats)
      .input("state", kFloats)
      .input("cell", kFloats)
      .optional()
      .output("outputs")
      .output("last_state")
      .optional()
      .output("last_cell")
      .optional()
      .attr("mode", "lstm")
      .choices("lstm|gru|rnn_tanh|rnn_relu")
      .required_attr<int64_t>("state_size")
      .range(1)
      .attr("num_layers", 1)
      .range(1)
      .attr("bidirectional", false)
      .attr("starts_at_zero", false)
      .decompose([](DecomposeContext& ctx) { ctx.set_outputs(Unrolling(ctx).run()); });
}

}  // namespace tenon::mxnet
