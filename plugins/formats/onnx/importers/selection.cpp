// The operators whose outputs' sizes depend on data.

#include <cstdint>

#include "importer.hpp"

namespace tenon::onnx_format {
namespace {

void import_compress(const ImportNode& node) {
  const Value places =
      node.call("squeeze", {node.call("nonzero", {node.input(1)})}, {{"axes", {0}}});
  const Value x = node.has_attr("axis") ? node.input(0)
                                        : node.call("reshape", {node.input(0)}, {{"shape", {-1}}});
  node.emit("take", {x, places}, {{"axis", node.attr<int64_t>("axis")}});
}

void import_unique(const ImportNode& node) {
  Arguments arguments = {{"sorted", node.attr<bool>("sorted")}};
  if (node.has_attr("axis")) {
    arguments.emplace_back("axis", node.attr<int64_t>("axis"));
  }
  node.emit_all({.op = "unique", .inputs = node.inputs(), .arguments = arguments});
}

void import_non_max_suppression(const ImportNode& node) {
  node.emit("non_max_suppression",
            {node.input(0), node.input(1), node.input(2) ? node.input(2) : node.integer(0),
             node.input(3) ? node.input(3) : node.number(0), node.input(4)},
            {{"centered", node.attr<bool>("center_point_box")}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("Compress", import_compress)
      .add("NonMaxSuppression", import_non_max_suppression)
      .add("Unique", import_unique);
}

}  // namespace tenon::onnx_format
