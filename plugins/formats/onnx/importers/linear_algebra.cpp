#include <string_view>

#include "importer.hpp"

namespace tenon::onnx_format {
namespace {

void import_einsum(const ImportNode& node) {
  node.emit("einsum", node.inputs(), {{"equation", node.attr<std::string_view>("equation")}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin).add("Det", same_as("det")).add("Einsum", import_einsum);
}

}  // namespace tenon::onnx_format
