// Operators that make, rearrange and pick elements.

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

/// GatherElements does not broadcast, so each operand is brought to the other's sizes first.
void export_take_along_axis(ExportNode& node) {
  const int64_t rank = node.output().rank();
  const int64_t axis = normalize_axis(node.attr<int64_t>("axis"), rank);
  const Extents is_other = Shape::filled(rank, 1).with_size(axis, 0).extents();
  const Extents is_axis = Shape::filled(rank, 0).with_size(axis, 1).extents();
  const auto spread = [&](int operand) {
    const Name others =
        node.emit("Mul", {node.emit("Shape", {node.in(1 - operand)}), node.integers(is_other)});
    return node.emit("Expand",
                     {node.in(operand), node.emit("Add", {others, node.integers(is_axis)})});
  };
  node.finish("GatherElements", {spread(0), spread(1)}, {{"axis", axis}});
}

void export_shape(ExportNode& node) {
  Arguments arguments = {{"start", node.attr<int64_t>("start")}};
  if (node.has_attr("stop")) {
    arguments.emplace_back("end", node.attr<int64_t>("stop"));
  }
  node.finish("Shape", node.all_in(), arguments);
}

void export_if(ExportNode& node) {
  const NameList inputs = node.all_in();
  node.finish_with_branches("If", {inputs[0]}, node.arguments(),
                            NameList(inputs.begin() + 1, inputs.end()));
}

}  // namespace

void add_layout_exporters(Exporters& exporters) {
  exporters["expand_dims"] = [](ExportNode& node) { export_change_of_rank(node, "Unsqueeze"); };
  exporters["squeeze"] = [](ExportNode& node) { export_change_of_rank(node, "Squeeze"); };
  exporters["transpose"] = export_transpose;
  exporters["stack"] = export_stack;
  exporters["split"] = export_split;
  exporters["tile"] = [](ExportNode& node) {
    node.finish("Tile", {node.in(0), node.in_as_list(1)});
  };
  exporters["take_along_axis"] = export_take_along_axis;
  exporters["shape"] = export_shape;
  exporters["if"] = export_if;

  exporters["arange"] = [](ExportNode& node) { node.finish("Range", node.all_in()); };
  exporters["nonzero"] = [](ExportNode& node) { node.finish("NonZero", node.all_in()); };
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
  exporters["take"] = [](ExportNode& node) {
    node.finish("Gather", node.all_in(), node.arguments());
  };
  exporters["gather_nd"] = [](ExportNode& node) {
    node.finish("GatherND", {node.in(0), node.in_as(1, DType::int64)},
                {{"batch_dims", node.attr<int64_t>("batch_axes")}});
  };
  exporters["slice"] = [](ExportNode& node) {
    node.finish("Slice", {node.in(0), node.in_as_list(1), node.in_as_list(2), node.in_as_list(3),
                          node.in_as_list(4)});
  };
  exporters["pad"] = [](ExportNode& node) {
    node.finish("Pad", {node.in(0), node.in_as_list(1), node.in(2)}, node.arguments());
  };
}

}  // namespace tenon::onnx_format
