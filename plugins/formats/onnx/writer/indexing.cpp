// Operators that pick elements, or write to some.

#include <cstdint>

#include "known_values.hpp"
#include "writer/export_node.hpp"

namespace tenon::onnx_format {
namespace {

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

/// Stops for a slice that may step backward. ONNX moves a start before the first element onto that
/// element, and ONNX Runtime takes the largest integers for the far end in either direction.
Name backward_stops(ExportNode& node, const NameList& operands) {
  const Name& starts = operands[1];
  const Name& axes = operands[3];
  const Name shape = node.emit("Shape", {operands[0]});
  const Name sizes =
      axes.empty()
          ? node.emit("Slice", {shape, node.integers(Extents{0}), node.emit("Shape", {starts})})
          : node.emit("Gather", {shape, axes});

  const Name zero = node.scalar(0, DType::int64);
  const Name is_empty = node.emit("And", {node.emit("Less", {operands[4], zero}),
                                          node.emit("Less", {starts, node.emit("Neg", {sizes})})});
  const Name is_beyond = node.emit("Greater", {operands[2], sizes});
  return node.emit("Where", {is_empty, zero, node.emit("Where", {is_beyond, sizes, operands[2]})});
}

/// Slice's operands, with its bounds from the inputs from `first` on.
NameList slice_operands(ExportNode& node, const Name& x, int first) {
  NameList operands = {x, node.in_as_list(first), node.in_as_list(first + 1),
                       node.in_as_list(first + 2), node.in_as_list(first + 3)};
  const Value steps = node.input(first + 3);
  const bool has_plain_bounds = is_at_least(node.input(first), -1) &&
                                lies_within(node.input(first + 1), INT64_MIN, INT32_MAX - 1);
  if (steps && !is_at_least(steps, 1) && !has_plain_bounds) {
    operands[2] = backward_stops(node, operands);
  }
  return operands;
}

/// ONNX Runtime cannot slice a scalar, even along no axis.
void export_slice(ExportNode& node) {
  if (is_scalar(node.input(0))) {
    node.finish("Identity", {node.in(0)});
  } else {
    node.finish("Slice", slice_operands(node, node.in(0), 1));
  }
}

/// The same slice of the elements' numbers tells where the values go.
void export_slice_update(ExportNode& node) {
  if (is_scalar(node.input(0))) {
    node.finish("Identity", {node.in(1)});
    return;
  }

  const Name shape = node.emit("Shape", {node.in(0)});
  const Name numbers =
      node.emit("Range", {node.scalar(0, DType::int64), node.emit("Size", {node.in(0)}),
                          node.scalar(1, DType::int64)});
  const Name places = node.emit("Slice", slice_operands(node, node.reshaped(numbers, shape), 2));
  const Name values = node.emit("Expand", {node.in(1), node.emit("Shape", {places})});
  const Name updated =
      node.emit("ScatterElements",
                {node.flattened(node.in(0)), node.flattened(places), node.flattened(values)});
  node.finish("Reshape", {updated, shape}, {{"allowzero", 1}});
}

/// With the indices' axes merged into one, the updates have the rank of `x`.
void export_scatter_add(ExportNode& node) {
  const int64_t rank = node.output().rank();
  const int64_t axis = normalize_axis(node.attr<int64_t>("axis"), rank);
  const Name indices = node.flattened(node.in(1));
  const Name shape =
      node.emit("Concat",
                {node.emit("Shape", {node.in(0)}, {{"end", axis}}), node.emit("Shape", {indices}),
                 node.emit("Shape", {node.in(0)}, {{"start", axis + 1}})},
                {{"axis", 0}});

  Extents column = Shape::filled(rank, 1).extents();
  column[axis] = -1;
  const Name along_axis = node.integers(column);
  node.finish(
      "ScatterElements",
      {node.in(0), node.emit("Expand", {node.emit("Reshape", {indices, along_axis}), shape}),
       node.reshaped(node.in(2), shape)},
      {{"axis", axis}, {"reduction", "add"}});
}

void export_scatter_nd(ExportNode& node) {
  node.finish("ScatterND", {node.in(0), node.in_as(1, DType::int64), node.in(2)},
              {scatter_reduction(node)});
}

void export_non_max_suppression(ExportNode& node) {
  const auto single = [&](int input) { return node.in_as(input, DType::float32); };
  node.finish("NonMaxSuppression", {single(0), single(1), node.in_as_list(2), single(3), single(4)},
              {{"center_point_box", node.attr<bool>("centered")}});
}

}  // namespace

Argument scatter_reduction(const ExportNode& node) {
  const auto combine = node.attr<std::string_view>("combine");
  return {"reduction", combine == "replace" ? "none" : combine == "multiply" ? "mul" : combine};
}

void add_indexing_exporters(Exporters& exporters) {
  exporters["take_along_axis"] = export_take_along_axis;
  exporters["slice_update"] = export_slice_update;
  exporters["scatter_add"] = export_scatter_add;
  exporters["scatter_nd"] = export_scatter_nd;
  exporters["non_max_suppression"] = export_non_max_suppression;

  exporters["nonzero"] = [](ExportNode& node) {
    node.finish("NonZero", {node.in_as(0, DType::boolean)});
  };
  exporters["unique"] = [](ExportNode& node) {
    node.finish("Unique", node.all_in(), node.arguments());
  };
  exporters["take"] = [](ExportNode& node) {
    node.finish("Gather", node.all_in(), node.arguments());
  };
  exporters["gather_nd"] = [](ExportNode& node) {
    node.finish("GatherND", {node.in(0), node.in_as(1, DType::int64)},
                {{"batch_dims", node.attr<int64_t>("batch_axes")}});
  };
  exporters["slice"] = export_slice;
}

}  // namespace tenon::onnx_format
