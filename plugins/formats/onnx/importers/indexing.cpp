#include <string_view>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

Importer gathering(const char* op) {
  return [op](const ImportNode& node) {
    node.emit(op, node.inputs(), {{"axis", node.attr<int64_t>("axis")}});
  };
}

void import_gather_nd(const ImportNode& node) {
  node.emit("gather_nd", node.inputs(), {{"batch_axes", node.attr<int64_t>("batch_dims")}});
}

Argument scatter_combination(const ImportNode& node) {
  const std::string_view reduction =
      node.has_attr("reduction") ? node.attr<std::string_view>("reduction") : "none";
  return {"combine", reduction == "none" ? "replace" : reduction == "mul" ? "multiply" : reduction};
}

void import_scatter_elements(const ImportNode& node) {
  node.emit("onnx.scatter_elements", node.inputs(),
            {{"axis", node.attr<int64_t>("axis")}, scatter_combination(node)});
}

void import_scatter_nd(const ImportNode& node) {
  node.emit("scatter_nd", node.inputs(), {scatter_combination(node)});
}

void import_tensor_scatter(const ImportNode& node) {
  const Value cache = node.input(0);
  const Value update = node.input(1);
  const auto axis = node.attr<int64_t>("axis");
  const auto mode = node.attr<std::string_view>("mode");
  require(mode == "linear" || mode == "circular", "'mode' must be linear or circular, not '", mode,
          "'");

  Value places = positions(node, update, axis);
  if (node.input(2)) {
    places = node.call("add", {places, aligned(node, node.input(2), update, 0)});
  }
  if (mode == "circular") {
    places = node.call("remainder", {places, size_of(node, cache, axis)});
  }
  const Value indices = node.call("broadcast_to", {places, node.call("shape", {update})});
  node.emit("onnx.scatter_elements", {cache, indices, update}, {{"axis", axis}});
}

void import_reverse_sequence(const ImportNode& node) {
  const Value x = node.input(0);
  const auto time_axis = node.attr<int64_t>("time_axis");
  const auto batch_axis = node.attr<int64_t>("batch_axis");
  require((time_axis == 0 && batch_axis == 1) || (time_axis == 1 && batch_axis == 0),
          "one of 'time_axis' and 'batch_axis' must be 0, and the other 1");

  const Value times = positions(node, x, time_axis);
  const Value lengths = aligned(node, node.input(1), x, batch_axis);
  const Value sources =
      node.call("where", {node.call("less", {times, lengths}), lengths - 1 - times, times});
  node.emit("take_along_axis", {x, sources}, {{"axis", time_axis}});
}

void import_top_k(const ImportNode& node) {
  const Value k =
      node.has_attr("k") ? node.integer(node.attr<int64_t>("k")) : as_scalar(node, node.input(1));
  const bool largest = !node.has_attr("largest") || node.attr<bool>("largest");
  node.emit_all({.op = "topk",
                 .inputs = {node.input(0), k},
                 .arguments = {{"axis", node.attr<int64_t>("axis")}, {"largest", largest}}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("Gather", gathering("take"))
      .add("GatherElements", gathering("onnx.gather_elements"))
      .add("GatherND", import_gather_nd)
      .add("NonZero", same_as("nonzero"))
      .add("ReverseSequence", import_reverse_sequence)
      .add("Scatter", import_scatter_elements)
      .add("ScatterElements", import_scatter_elements)
      .add("ScatterND", import_scatter_nd)
      .add("TensorScatter", import_tensor_scatter)
      .add("TopK", import_top_k);
}

}  // namespace tenon::onnx_format
