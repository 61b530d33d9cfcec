// Branches and loops. Their last operands are captures, which ONNX's bodies use by name.

#include <algorithm>

#include "writer/export_node.hpp"

namespace tenon::onnx_format {
namespace {

/// Takes the captures off the end of a node's inputs, so that `kept` remain.
NameList take_captures(NameList& inputs, int64_t kept) {
  NameList captures(inputs.begin() + kept, inputs.end());
  inputs.resize(kept);
  return captures;
}

void export_if(ExportNode& node) {
  NameList inputs = node.all_in();
  const NameList captures = take_captures(inputs, 1);
  node.finish_with_bodies("If", inputs, node.arguments(), captures);
}

/// Without a condition of its own, ONNX's loop may ignore that of its body.
void export_loop(ExportNode& node) {
  constexpr int kFirstState = 2;
  NameList inputs = node.all_in();
  inputs.resize(std::max<size_t>(inputs.size(), kFirstState));
  inputs[0] = node.in_as_scalar(0, DType::int64);
  inputs[1] = node.input(1) ? node.in_as_scalar(1, DType::boolean) : node.scalar(1, DType::boolean);

  const NameList captures = take_captures(inputs, kFirstState + node.attr<int64_t>("states"));
  node.finish_with_bodies("Loop", inputs, {{"body", node.attr<Subgraph>("body")}}, captures);
}

void export_scan(ExportNode& node) {
  const auto sequences = node.attr<int64_t>("sequences");
  Arguments arguments = {{"body", node.attr<Subgraph>("body")}, {"num_scan_inputs", sequences}};
  node.add_list("input_axes", "scan_input_axes", arguments);
  node.add_list("output_axes", "scan_output_axes", arguments);

  NameList inputs = node.all_in();
  const NameList captures = take_captures(inputs, node.attr<int64_t>("states") + sequences);
  node.finish_with_bodies("Scan", inputs, arguments, captures);
}

}  // namespace

void add_control_exporters(Exporters& exporters) {
  exporters["if"] = export_if;
  exporters["loop"] = export_loop;
  exporters["scan"] = export_scan;
}

}  // namespace tenon::onnx_format
