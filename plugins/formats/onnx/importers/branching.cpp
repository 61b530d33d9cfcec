// If, and the operators that only pass values on.

#include <utility>

#include "importer.hpp"

namespace tenon::onnx_format {
namespace {

void import_if(const ImportNode& node) {
  const Captures captures = node.captures();
  Values inputs = captures.values;
  inputs.insert(inputs.begin(), node.input(0));
  node.emit_all({.op = "if",
                 .inputs = std::move(inputs),
                 .arguments = {{"then_branch", node.subgraph("then_branch", {}, captures)},
                               {"else_branch", node.subgraph("else_branch", {}, captures)}}});
}

void import_identity(const ImportNode& node) { node.set_output(0, node.input(0)); }

void import_has_element(const ImportNode& node) {
  node.set_output(0, node.builder().scalar(static_cast<bool>(node.input(0)), DType::boolean));
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("Identity", import_identity)
      .add("If", import_if)
      .add("OptionalGetElement", import_identity)
      .add("OptionalHasElement", import_has_element);
}

}  // namespace tenon::onnx_format
