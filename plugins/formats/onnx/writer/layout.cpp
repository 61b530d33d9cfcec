// Operators that make and rearrange elements.

#include "writer/export_node.hpp"

namespace tenon::onnx_format {
namespace {

/// To ONNX an empty list of axes means all of them, or is an error.
void export_change_of_rank(ExportNode& node, const char* type) {
  const Value axes = node.input(1);
  if (axes && axes.has_rank() && axes.shape().count().is(0)) {
    node.finish("Identity", {node.in(0)});
  } else {
    node.finish(type, {node.in(0), node.in_as_list(1)});
  }
}

void export_transpose(ExportNode& node) {
  if (!node.has_attr("axes") || node.attr<Ints>("axes").empty()) {
    node.finish("Transpose", node.all_in());
    return;
  }

  Extents order(node.attr<Ints>("axes"));
  for (int64_t& axis : order) {
    axis = normalize_axis(axis, order.size());
  }
  node.finish("Transpose", node.all_in(), {{"perm", Ints(order)}});
}

void export_stack(ExportNode& node) {
  const auto axis = node.attr<int64_t>("axis");
  NameList items = node.all_in();
  for (Name& item : items) {
    item = node.emit("Unsqueeze", {item, node.integers(Extents{axis})});
  }
  node.finish("Concat", items, {{"axis", axis}});
}

void export_split(ExportNode& node) {
  Arguments arguments = {{"axis", node.attr<int64_t>("axis")}};
  if (!node.input(1)) {
    arguments.emplace_back("num_outputs", node.output_count());
  }
  node.finish("Split", {node.in(0), node.in_as_list(1)}, arguments);
}

void export_shape(ExportNode& node) {
  Arguments arguments = {{"start", node.attr<int64_t>("start")}};
  if (node.has_attr("stop")) {
    arguments.emplace_back("end", node.attr<int64_t>("stop"));
  }
  node.finish("Shape", node.all_in(), arguments);
}

/// ONNX takes exactly one number of repeats for each axis.
void export_tile(ExportNode& node) {
  const int64_t rank = node.output().rank();
  const auto padded = [&](const Name& list, int64_t length) {
    const Extents ones = Shape::filled(rank - length, 1).extents();
    return ones.empty() ? list : node.emit("Concat", {node.integers(ones), list}, {{"axis", 0}});
  };

  Name x = node.in(0);
  if (const int64_t given = node.input(0).rank(); given < rank) {
    x = node.reshaped(x, padded(node.emit("Shape", {x}), given));
  }
  node.finish("Tile", {x, padded(node.in_as_list(1), node.input(1).shape().count().value())});
}

}  // namespace

void add_layout_exporters(Exporters& exporters) {
  exporters["expand_dims"] = [](ExportNode& node) { export_change_of_rank(node, "Unsqueeze"); };
  exporters["squeeze"] = [](ExportNode& node) { export_change_of_rank(node, "Squeeze"); };
  exporters["transpose"] = export_transpose;
  exporters["stack"] = export_stack;
  exporters["split"] = export_split;
  exporters["tile"] = export_tile;
  exporters["shape"] = export_shape;

  exporters["arange"] = [](ExportNode& node) { node.finish("Range", node.all_in()); };
  exporters["full"] = [](ExportNode& node) {
    node.finish("Expand", {node.in(1), node.in_as_list(0)});
  };
  exporters["broadcast_to"] = [](ExportNode& node) {
    node.finish("Expand", {node.in(0), node.in_as_list(1)});
  };
  exporters["reshape"] = [](ExportNode& node) {
    node.finish("Reshape", {node.in(0), node.in_as_list(1)}, {{"allowzero", 1}});
  };
  exporters["concat"] = [](ExportNode& node) {
    node.finish("Concat", node.all_in(), node.arguments());
  };
  exporters["pad"] = [](ExportNode& node) {
    node.finish("Pad", {node.in(0), node.in_as_list(1), node.in(2)}, node.arguments());
  };
}

}  // namespace tenon::onnx_format
