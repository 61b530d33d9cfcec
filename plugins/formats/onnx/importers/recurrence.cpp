// RNN, GRU and LSTM.

#include "importers/recurrence.hpp"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace tenon::onnx_format {
namespace {

Arguments recurrent_arguments(const ImportNode& node, std::string_view kind) {
  std::string activations;
  for (const std::string& name : node.strings("activations")) {
    activations += (activations.empty() ? "" : " ") + name;
  }

  Arguments arguments = {{"kind", kind},
                         {"direction", node.attr<std::string_view>("direction")},
                         {"activations", activations},
                         {"alphas", Floats(node.reals("activation_alpha"))},
                         {"betas", Floats(node.reals("activation_beta"))},
                         {"linear_before_reset", node.attr<bool>("linear_before_reset")},
                         {"input_forget", node.attr<bool>("input_forget")}};
  if (node.has_attr("hidden_size")) {
    arguments.emplace_back("hidden_size", node.attr<int64_t>("hidden_size"));
  }
  if (node.has_attr("clip")) {
    arguments.emplace_back("clip", node.attr<double>("clip"));
  }
  return arguments;
}

}  // namespace

void import_recurrent(const ImportNode& node, std::string_view kind, Values inputs) {
  NodeSpec call{.op = "onnx.recurrent",
                .inputs = std::move(inputs),
                .arguments = recurrent_arguments(node, kind),
                .output_count = std::max(node.output_count(), 1)};
  if (!node.attr<bool>("layout") && node.output_count() > 0) {
    node.emit_all(call);
    return;
  }

  // The batch comes first in the sequence, the two states and the outputs.
  for (const size_t input : {0, 5, 6}) {
    if (node.input(input)) {
      call.inputs[input] = node.call("transpose", {node.input(input)}, {{"axes", {1, 0, 2}}});
    }
  }
  const Values results = node.builder().add(call);
  for (int output = 0; output < node.output_count(); ++output) {
    const Extents axes = output == 0 ? Extents{2, 0, 1, 3} : Extents{1, 0, 2};
    node.emit("transpose", {results[output]}, {{"axes", Ints(axes)}}, output);
  }
}

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("GRU", [](const ImportNode& node) { import_recurrent(node, "gru", node.inputs()); })
      .add("LSTM", [](const ImportNode& node) { import_recurrent(node, "lstm", node.inputs()); })
      .add("RNN", [](const ImportNode& node) { import_recurrent(node, "rnn", node.inputs()); });
}

}  // namespace tenon::onnx_format
