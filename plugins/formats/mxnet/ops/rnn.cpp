#include <array>
#include <string>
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

/// Cuts the parameters up, and calls one of Tenon's layers for each layer and direction.
class LayerStack {
 public:
  explicit LayerStack(const DecomposeContext& ctx)
      : ctx_(ctx),
        network_(ctx),
        features_(ctx.input(kSequence).shape()[2].value()),
        next_bias_(network_.weight_count(features_).value()) {}

  /// The last layer's outputs, and the last state and cell of every layer.
  Values run() {
    Value sequence = ctx_.input(kSequence);
    std::array<Values, 2> last;
    for (int64_t layer = 0; layer < network_.layers; ++layer) {
      Values ways;
      for (int64_t direction = 0; direction < network_.directions; ++direction) {
        const Values results = sweep(sequence, layer, direction);
        ways.push_back(results[0]);
        last[0].push_back(results[1]);
        last[1].push_back(results.back());
      }
      sequence = ctx_.call("concat", ways, {{"axis", 2}});
      features_ = network_.hidden * network_.directions;
    }
    return {sequence, ctx_.call("stack", last[0]), ctx_.call("stack", last[1])};
  }

 private:
  /// Zeros are left out, so that an exported model needs no size that flows backward.
  [[nodiscard]] Value first_state(int input, int64_t place) const {
    return ctx_.attr<bool>("starts_at_zero")
               ? Value()
               : ctx_.call("take", {ctx_.input(input), ctx_.scalar(place, DType::int64)});
  }

  Value take(int64_t& next, int64_t count) const {
    next += count;
    return ctx_.call("slice", {ctx_.input(kParameters)},
                     {{"starts", {next - count}}, {"stops", {next}}});
  }

  Value take_matrix(int64_t columns) {
    const Value flat = take(next_weight_, network_.gates * columns);
    return ctx_.call("reshape", {flat}, {{"shape", {network_.gates, columns}}});
  }

  Values sweep(Value sequence, int64_t layer, int64_t direction) {
    const int64_t place = (layer * network_.directions) + direction;
    NodeSpec call{.op = std::string(network_.mode),
                  .inputs = {sequence, take_matrix(features_), take_matrix(network_.hidden),
                             take(next_bias_, network_.gates), take(next_bias_, network_.gates),
                             Value(), first_state(kState, place)},
                  .arguments = {{"reverse", direction == 1}},
                  .output_count = 2};
    if (network_.mode == "lstm") {
      call.inputs.push_back(first_state(kCell, place));
      ++call.output_count;
    } else if (network_.mode != "gru") {
      call.op = "rnn";
      call.arguments.emplace_back("activations", network_.mode == "rnn_relu" ? "relu" : "tanh");
    }
    return ctx_.add(call);
  }

  const DecomposeContext& ctx_;
  Network network_;
  int64_t features_;
  int64_t next_weight_ = 0;
  int64_t next_bias_;
};

void rnn_decomposition(DecomposeContext& ctx) {
  compute_in_float32(ctx);
  if (!ctx.has_results()) {
    ctx.set_outputs(LayerStack(ctx).run());
  }
}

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
      .decompose(rnn_decomposition);
}

}  // namespace tenon::mxnet
