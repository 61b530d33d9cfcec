// If, and the operators that only pass values on.

#include <utility>

#include "importer.hpp"

namespace tenon::onnx_format {
namespace {

void import_if(const ImportNode& node) {
  const Captures captures = node.captures();
  Values inputs = captures.values;
  inputs.insert(inputs.begin(), node.input(0));

  const Body then_branch = node.body("then_branch", {}, {}, captures);
  const Body else_branch = node.body("else_branch", {}, {}, captures);
  require(then_branch.sequences == else_branch.sequences,
          "the branches must give as many outputs, and sequences in the same places");
  node.emit_all(
      {.op = "if",
       .inputs = std::move(inputs),
       .arguments = {{"then_branch", then_branch.graph}, {"else_branch", else_branch.graph}}},
      then_branch.sequences);
}

void import_identity(const ImportNode& node) {
  if (const Sequence* sequence = node.sequence(0)) {
    node.set_output(0, *sequence);
  } else {
    node.set_output(0, node.input(0));
  }
}

void import_has_element(const ImportNode& node) {
  const bool is_given = node.input(0) || node.sequence(0) != nullptr;
  node.set_output(0, node.builder().scalar(is_given, DType::boolean));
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
