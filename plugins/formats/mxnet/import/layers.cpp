// Products, normalisations, recurrences and the heads of networks.

#include <cmath>
#include <numerics/norms.hpp>
#include <numerics/scaling.hpp>

#include "import/importer.hpp"

namespace tenon::mxnet {
namespace {

Values import_fully_connected(ImportNode& node) {
  const Value bias = node.flag("no_bias", false) ? Value() : node.input(2);
  return node.give(
      "mxnet.fully_connected", {node.input(0), node.input(1), bias},
      {{"num_hidden", node.integer("num_hidden")}, {"flatten", node.flag("flatten", true)}});
}

Values import_batch_norm(ImportNode& node) {
  node.ignore(
      {"momentum", "use_global_stats", "ndev", "key", "min_calib_range", "max_calib_range"});
  node.choice("output_mean_var", {"False", "false", "0"});
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 1);

  // The stored scale is then not used, but it still has a shape to infer and to check.
  Value scale = node.input(1);
  if (node.flag("fix_gamma", true)) {
    node.step("mxnet.per_channel", {x, scale}, {{"axis", axis}});
    scale = node.step("ones_like", {node.input(2)});
  }
  const Value mean = node.auxiliary(3, "_moving_mean");
  const Value variance = node.auxiliary(4, "_moving_var");
  const Values normalized = node.give("batch_norm", {x, scale, node.input(2), mean, variance},
                                      {{"epsilon", node.real("eps", 1e-3)}, {"axis", axis}});

  // A network that starts with this operator gets its data's rank from the convolution after it.
  node.step("mxnet.match", {normalized[0], x});
  return normalized;
}

/// Brings `axes` to mean 0 and variance 1, and then scales and shifts along `channel_axis`.
Values give_normalized(const ImportNode& node, Value axes, int64_t channel_axis, double epsilon) {
  const Value x = node.wide_input();
  const auto along = [&](Value vector) {
    return node.step("mxnet.per_channel", {x, vector}, {{"axis", channel_axis}});
  };
  const Value standardized = numerics::standardize(x, axes, epsilon).values;
  return node.give_narrowed("add", {standardized * along(node.input(1)), along(node.input(2))});
}

Values import_layer_norm(ImportNode& node) {
  node.choice("output_mean_var", {"False", "false", "0"});
  const int64_t axis = node.integer("axis", -1);
  const double epsilon = node.real("eps", 1e-5);
  if (axis != -1) {
    return give_normalized(node, node.integers(Extents{axis}), axis, epsilon);
  }
  return node.give("layer_norm", {node.input(0), node.input(1), node.input(2)},
                   {{"epsilon", epsilon}});
}

Value axes_but(const ImportNode& node, std::initializer_list<int64_t> kept) {
  return node.step("mxnet.other_axes", {node.input(0)}, {{"axes", kept}});
}

Values import_l2_normalization(ImportNode& node) {
  const std::string_view mode = node.choice("mode", {"instance", "channel", "spatial"});
  Value axes = node.integers(Extents{1});
  if (mode != "channel") {
    axes = mode == "instance" ? axes_but(node, {0}) : axes_but(node, {0, 1});
  }

  // The input is brought near 1 before it is squared.
  const Value x = node.wide_input();
  const double least = std::sqrt(node.real("eps", 1e-10));
  const Value scale = numerics::scale_of(x, axes, least);
  const Value scaled = x / scale;
  const Value total = node.step("sum", {node.step("square", {scaled}), axes}, {{"keepdims", true}});
  return node.give_narrowed(
      "divide", {scaled, node.step("sqrt", {total + node.step("square", {least / scale})})});
}

Values import_softmax(ImportNode& node, const char* op, double sign) {
  node.choice("use_length", {"False", "false", "0"});
  const DType dtype = node.dtype("dtype", node.input(0).dtype());
  const int64_t axis = node.integer("axis", -1);
  const double temperature = sign * node.real("temperature", 1);

  Value x = numerics::in_dtype(node.input(0), promote(node.input(0).dtype(), dtype));
  x = temperature < 0 ? -x : x;
  if (std::abs(temperature) != 1) {
    // A whole number near the greatest score goes first, so that the division cannot overflow.
    x = numerics::widened(x);
    const Value greatest =
        node.step("max", {x, node.integers(Extents{axis}), numerics::number_like(x, -INFINITY)},
                  {{"keepdims", true}});
    x = (x - node.step("round", {greatest})) / std::abs(temperature);
  }
  return x.dtype() == dtype
             ? node.give(op, {x}, {{"axis", axis}})
             : node.give("cast", {node.step(op, {x}, {{"axis", axis}})}, {{"dtype", dtype}});
}

/// One softmax over all axes but the first.
Values give_flat_softmax(const ImportNode& node) {
  const Value rows = node.step("mxnet.reshape", {node.input(0)}, {{"shape", {0, -1}}});
  return node.give("reshape", {node.step("softmax", {rows}), node.step("shape", {node.input(0)})});
}

Values import_softmax_output(ImportNode& node) {
  node.ignore(
      {"grad_scale", "ignore_label", "use_ignore", "normalization", "out_grad", "smooth_alpha"});
  const bool by_channel = node.flag("multi_output", false);
  const bool by_last_axis = node.flag("preserve_shape", false);
  return by_channel || by_last_axis
             ? node.give("softmax", {node.input(0)}, {{"axis", by_channel ? 1 : -1}})
             : give_flat_softmax(node);
}

Values import_embedding(ImportNode& node) {
  node.ignore({"dtype", "sparse_grad"});
  const int64_t rows = node.integer("input_dim");
  const Value table = node.step("mxnet.expect", {node.input(1)},
                                {{"shape", Shape{rows, node.integer("output_dim")}}});
  const Value indices = node.step("cast", {node.input(0)}, {{"dtype", DType::int64}});
  return node.give("take",
                   {table, node.step("clip", {indices, node.index(0), node.index(rows - 1)})});
}

Values import_rnn(ImportNode& node) {
  node.ignore({"p", "lstm_state_clip_nan"});
  node.choice("use_sequence_length", {"False", "false", "0"});
  const std::string_view mode = node.choice("mode", {"lstm", "gru", "rnn_tanh", "rnn_relu"});
  const int state_count = mode == "lstm" ? 2 : 1;

  Values operands = {node.input(0), node.input(1)};
  bool starts_at_zero = true;
  for (int state = 2; state < 2 + state_count; ++state) {
    operands.push_back(node.input(state));
    starts_at_zero =
        starts_at_zero && node.symbol.nodes[node.source.inputs[state].node].op == "_zeros";
  }
  return node.give("mxnet.rnn", operands,
                   {{"mode", mode},
                    {"state_size", node.integer("state_size")},
                    {"num_layers", node.integer("num_layers")},
                    {"bidirectional", node.flag("bidirectional", false)},
                    {"starts_at_zero", starts_at_zero}},
                   node.flag("state_outputs", false) ? 1 + state_count : 1);
}

/// An operand of `dot` as a matrix with the contracted axis first or last, and its other sizes.
std::pair<Value, Value> as_matrix(const ImportNode& node, Value operand, bool contracts_first) {
  const Value inner = node.step(
      "shape", {operand}, contracts_first ? Arguments{{"stop", 1}} : Arguments{{"start", -1}});
  const Value others = node.step(
      "shape", {operand}, contracts_first ? Arguments{{"start", 1}} : Arguments{{"stop", -1}});
  const Value outer = node.step("prod", {others}, {{"keepdims", true}});
  const Value shape =
      node.step("concat", contracts_first ? Values{inner, outer} : Values{outer, inner});
  return {node.step("reshape", {operand, shape}), others};
}

Values import_dot(ImportNode& node) {
  node.ignore({"forward_stype"});
  const bool turns_left = node.flag("transpose_a", false);
  const bool turns_right = node.flag("transpose_b", false);
  const auto [left, rows] = as_matrix(node, node.input(0), turns_left);
  const auto [right, columns] = as_matrix(node, node.input(1), !turns_right);

  const Value product =
      node.step("matmul", {turns_left ? node.step("transpose", {left}) : left,
                           turns_right ? node.step("transpose", {right}) : right});
  return node.give("mxnet.at_least_1d",
                   {node.step("reshape", {product, node.step("concat", {rows, columns})})});
}

Values import_batch_dot(ImportNode& node) {
  node.ignore({"forward_stype"});
  const auto operand = [&node](size_t index, const char* setting) {
    return node.flag(setting, false)
               ? node.step("mxnet.swap_axes", {node.input(index)}, {{"first", -1}, {"second", -2}})
               : node.input(index);
  };
  return node.give("matmul", {operand(0, "transpose_a"), operand(1, "transpose_b")});
}

Values import_box_nms(ImportNode& node) {
  return node.give("mxnet.box_nms", {node.input(0)},
                   {{"overlap_thresh", node.real("overlap_thresh", 0.5)},
                    {"valid_thresh", node.real("valid_thresh", 0)},
                    {"topk", node.integer("topk", -1)},
                    {"coord_start", node.integer("coord_start", 2)},
                    {"score_index", node.integer("score_index", 1)},
                    {"id_index", node.integer("id_index", -1)},
                    {"background_id", node.integer("background_id", -1)},
                    {"force_suppress", node.flag("force_suppress", false)},
                    {"in_format", node.choice("in_format", {"corner", "center"})},
                    {"out_format", node.choice("out_format", {"corner", "center"})}});
}

void add_heads(Catalog& catalog) {
  const auto pass_on = [](ImportNode& node) {
    node.ignore({"grad_scale", "valid_thresh", "normalization", "margin",
                 "regularization_coefficient", "use_linear"});
    return Values{node.input(0)};
  };
  catalog.add("BlockGrad stop_gradient MakeLoss make_loss _copy identity _npi_copy", pass_on);
  catalog.add("LinearRegressionOutput MAERegressionOutput SVMOutput", pass_on, true);
  catalog.add(
      "LogisticRegressionOutput",
      [pass_on](ImportNode& node) { return node.give("sigmoid", pass_on(node)); }, true);
  catalog.add("SoftmaxOutput Softmax", import_softmax_output, true);
  catalog.add("Dropout", [](ImportNode& node) {
    node.ignore({"p", "axes"});
    node.choice("mode", {"training"});
    return Values{node.input(0)};
  });
}

}  // namespace

void add_layer_importers(Catalog& catalog) {
  add_heads(catalog);
  catalog.add("FullyConnected", import_fully_connected);
  catalog.add("BatchNorm BatchNorm_v1 CuDNNBatchNorm _contrib_SyncBatchNorm", import_batch_norm);
  catalog.add("InstanceNorm", [](ImportNode& node) {
    return give_normalized(node, axes_but(node, {0, 1}), 1, node.real("eps", 1e-3));
  });
  catalog.add("LayerNorm", import_layer_norm);
  catalog.add("L2Normalization", import_l2_normalization);
  catalog.add("softmax", [](ImportNode& node) { return import_softmax(node, "softmax", 1); });
  catalog.add("softmin", [](ImportNode& node) { return import_softmax(node, "softmax", -1); });
  catalog.add("log_softmax",
              [](ImportNode& node) { return import_softmax(node, "log_softmax", 1); });
  catalog.add("SoftmaxActivation", [](ImportNode& node) {
    const bool by_channel = node.choice("mode", {"instance", "channel"}) == "channel";
    return node.give("softmax", {node.input(0)}, {{"axis", by_channel ? 1 : -1}});
  });
  catalog.add("Embedding", import_embedding);
  catalog.add("RNN", import_rnn);
  catalog.add("dot", import_dot);
  catalog.add("batch_dot", import_batch_dot);
  catalog.add("_contrib_box_nms _contrib_box_non_maximum_suppression", import_box_nms);
}

}  // namespace tenon::mxnet
