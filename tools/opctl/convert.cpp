#include <stdexcept>

#include "opctl/model.hpp"
#include "opctl/progress.hpp"

namespace tenon::opctl {
namespace {

/// An operator in a plugin's own namespace, which a writer would keep for a runtime that has it.
/// The namespace of a format holds what its reader makes, and is for its writer to deal with.
bool is_third_partys(const Schema& schema) {
  return schema.name.find('.') != std::string::npos && !schema.name.starts_with("onnx.") &&
         !schema.name.starts_with("mxnet.");
}

void require_decomposed(const Graph& graph) {
  for (size_t index = 0; index < graph.node_count(); ++index) {
    const Graph::Node node = graph.node(index);
    if (is_third_partys(node.op.schema())) {
      throw std::runtime_error("'" + node.op.name() + "' " +
                               (node.op.schema().has_decomposition
                                    ? "declines to be decomposed at node '" + node.name +
                                          "'; --shape may give it the sizes that it needs"
                                    : "has no decomposition"));
    }
    for (const Attribute& attribute : node.attributes) {
      if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute.value())) {
        require_decomposed(**subgraph);
      }
    }
  }
}

class ConvertCommand : public Command {
 public:
  Options options() override {
    Options options = model_.options();
    options.push_back({.name = "OUT",
                       .target = &output_,
                       .help = "The file to write, in the format of its extension, such as .onnx",
                       .required = true});
    options.push_back(shape_option(shapes_));
    options.push_back({"--decompose", &decomposes_,
                       "Write third parties' operators as their decompositions, for any runtime"});
    return options;
  }

  void run(const Settings& settings) override {
    const Runtime runtime = settings.open_runtime();
    const Model model = model_.read(runtime, /*maps=*/false);
    const Progress progress("writing " + output_);
    Graph graph = model.graph.narrow(model.given_shapes(shapes_));
    if (decomposes_) {
      graph = graph.decompose(is_third_partys);
      require_decomposed(graph);
    }
    runtime.write_graph(output_, graph);
  }

 private:
  ModelOptions model_;
  std::string output_;
  std::vector<std::string> shapes_;
  bool decomposes_ = false;
};

const CommandRegistration<ConvertCommand> kConvert(
    "convert", {.summary = "Write a model in another format",
                .examples = {"opctl convert face-symbol.json face.onnx",
                             "opctl convert model.onnx plain.onnx --plugin libacme.so --decompose",
                             "opctl convert lstm-symbol.json lstm.onnx --shape data=35,batch"},
                .reports = false});

}  // namespace
}  // namespace tenon::opctl
