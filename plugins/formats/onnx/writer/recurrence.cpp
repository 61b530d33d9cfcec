// Recurrent layers.

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "recurrent_activations.hpp"
#include "writer/export_node.hpp"

namespace tenon::onnx_format {
namespace {

enum LayerOperand : uint8_t {
  kLayerSequence,
  kLayerWeights,
  kLayerRecurrence,
  kLayerBias,
  kLayerRecurrentBias,
  kLayerLengths,
  kLayerHidden,
  kLayerCell,
  kLayerPeepholes,
};

/// Writes one of Tenon's layers as one of ONNX's with a single direction.
class LayerWriter {
 public:
  /// `onnx_gates` is ONNX's order of the gates, in the letters of the attribute `gates`.
  LayerWriter(ExportNode& node, std::string_view onnx_gates)
      : node_(node),
        onnx_gates_(onnx_gates),
        dtype_(promote(node.output().dtype(), DType::float32)),
        first_axis_(node.integers(Extents{0})) {}

  void write(const char* type, Arguments arguments) {
    arguments.emplace_back("hidden_size", node_.input(kLayerRecurrence).shape()[1].value());
    arguments.emplace_back("direction", node_.attr<bool>("reverse") ? "reverse" : "forward");
    if (node_.has_attr("clip")) {
      arguments.emplace_back("clip", node_.attr<double>("clip"));
    }

    std::vector<double> alphas;
    std::vector<double> betas;
    const NameList activations = list_activations(alphas, betas);
    for (const auto& [name, list] :
         {std::pair{"activation_alpha", &alphas}, {"activation_beta", &betas}}) {
      if (!list->empty()) {
        arguments.emplace_back(name, Floats(*list));
      }
    }

    const NameList results =
        node_.emit_all(type, operands(), arguments, {{"activations", activations}});
    for (int output = 0; output < node_.output_count(); ++output) {
      const Name direction_axis = node_.integers(Extents{output == 0 ? 1 : 0});
      const Name result = node_.emit("Squeeze", {results[output], direction_axis});
      node_.finish_output(output,
                          output == 0 ? result : unless_empty(result, kLayerHidden + output - 1));
    }
  }

 private:
  NameList list_activations(std::vector<double>& alphas, std::vector<double>& betas) const {
    const auto entry = [&](const char* name, size_t index) {
      const auto list = node_.attr<Floats>(name);
      return list.empty() ? 0 : list[index];
    };

    NameList names;
    for (const std::string_view name : words_of(node_.attr<std::string_view>("activations"))) {
      const auto* known =
          std::ranges::find(kRecurrentActivations, name, &RecurrentActivation::name);
      require(known != kRecurrentActivations.end(), "there is no activation '", name, "'");
      if (known->parameter_count >= 1) {
        alphas.push_back(entry("alphas", names.size()));
      }
      if (known->parameter_count == 2) {
        betas.push_back(entry("betas", names.size()));
      }
      names.emplace_back(known->onnx_name);
    }
    return names;
  }

  NameList operands() {
    const auto directed = [&](const Name& x) {
      return x.empty() ? x : node_.emit("Unsqueeze", {x, first_axis_});
    };
    return {
        node_.in_as(kLayerSequence, dtype_),       directed(in_onnx_order(kLayerWeights)),
        directed(in_onnx_order(kLayerRecurrence)), directed(both_biases()),
        node_.in_as(kLayerLengths, DType::int32),  directed(node_.in_as(kLayerHidden, dtype_)),
        directed(node_.in_as(kLayerCell, dtype_)), directed(node_.in_as(kLayerPeepholes, dtype_))};
  }

  Name in_onnx_order(int input) {
    Name given = node_.in_as(input, dtype_);
    if (onnx_gates_.empty() || node_.attr<std::string_view>("gates") == onnx_gates_) {
      return given;
    }

    const int64_t size = node_.input(kLayerRecurrence).shape()[1].value();
    NameList parts;
    for (const char gate : onnx_gates_) {
      const auto place = static_cast<int64_t>(node_.attr<std::string_view>("gates").find(gate));
      parts.push_back(node_.emit("Slice", {given, node_.integers(Extents{place * size}),
                                           node_.integers(Extents{(place + 1) * size})}));
    }
    return node_.emit("Concat", parts, {{"axis", 0}});
  }

  Name both_biases() {
    if (!node_.input(kLayerBias) && !node_.input(kLayerRecurrentBias)) {
      return {};
    }

    const auto or_zeros = [&](int input) {
      return node_.input(input)
                 ? in_onnx_order(input)
                 : node_.emit("Expand",
                              {node_.scalar(0, dtype_),
                               node_.emit("Shape", {node_.in(kLayerWeights)}, {{"end", 1}})});
    };
    return node_.emit("Concat", {or_zeros(kLayerBias), or_zeros(kLayerRecurrentBias)},
                      {{"axis", 0}});
  }

  /// A sequence of length 0 keeps its first state, where ONNX Runtime gives zeros.
  Name unless_empty(const Name& last, int first) {
    if (!node_.input(kLayerLengths) || !node_.input(first)) {
      return last;
    }
    const Name lengths = node_.emit(
        "Unsqueeze", {node_.in_as(kLayerLengths, DType::int64), node_.integers(Extents{1})});
    return node_.emit("Where", {node_.emit("Equal", {lengths, node_.scalar(0, DType::int64)}),
                                node_.in_as(first, dtype_), last});
  }

  ExportNode& node_;
  std::string_view onnx_gates_;
  DType dtype_;
  Name first_axis_;
};

}  // namespace

void add_recurrence_exporters(Exporters& exporters) {
  exporters["rnn"] = [](ExportNode& node) { LayerWriter(node, "").write("RNN", {}); };
  exporters["gru"] = [](ExportNode& node) {
    LayerWriter(node, "zrn")
        .write("GRU", {{"linear_before_reset", !node.attr<bool>("reset_first")}});
  };
  exporters["lstm"] = [](ExportNode& node) {
    LayerWriter(node, "iofg").write("LSTM", {{"input_forget", node.attr<bool>("coupled")}});
  };
}

}  // namespace tenon::onnx_format
