// The `onnx.*` operators whose decompositions need sizes, which a written graph may leave open.

#include "writer/export_node.hpp"

namespace tenon::onnx_format {
namespace {

void export_reshaped_sizes(ExportNode& node) {
  const Name given = node.in_as_list(1);
  if (node.attr<bool>("allowzero")) {
    node.finish("Identity", {given});
    return;
  }

  // The list may be longer than the shape that it copies from.
  const Name longer = node.emit("Concat", {node.emit("Shape", {node.in(0)}), given}, {{"axis", 0}});
  const Name copied =
      node.emit("Slice", {longer, node.integers(Extents{0}), node.emit("Shape", {given})});
  node.finish("Where", {node.emit("Equal", {given, node.scalar(0, DType::int64)}), copied, given});
}

void export_flat_sizes(ExportNode& node) {
  const auto count = [&](const char* bound) {
    const Name sizes = node.emit("Shape", {node.in(0)}, {{bound, node.attr<int64_t>("axis")}});
    return node.emit("ReduceProd", {sizes});
  };
  node.finish("Concat", {count("end"), count("start")}, {{"axis", 0}});
}

/// Before opset 11 a nearest neighbour was found by rounding down if the image grew.
std::string_view nearest_mode(const ExportNode& node) {
  const auto rounding = node.attr<std::string_view>("rounding");
  if (rounding != "by_scale") {
    return rounding;
  }

  const TensorView scales = node.input(2).read();
  for (int64_t axis = 0; axis < scales.count(); ++axis) {
    if (scales.item<double>(axis) < 1 && node.attr<std::string_view>("mode") == "nearest") {
      unsupported("unsupported in ONNX: shrinking by the rounding of opset 10");
    }
  }
  return "floor";
}

void export_resize(ExportNode& node) {
  const auto coordinates = node.attr<std::string_view>("coordinates");
  if (coordinates == "tf_half_pixel_for_nn") {
    unsupported("unsupported in ONNX since opset 13: ", coordinates);
  }

  Arguments arguments = {{"mode", node.attr<std::string_view>("mode")},
                         {"coordinate_transformation_mode", coordinates},
                         {"nearest_mode", nearest_mode(node)},
                         {"keep_aspect_ratio_policy", node.attr<std::string_view>("aspect")},
                         {"antialias", node.attr<bool>("antialias")},
                         {"exclude_outside", node.attr<bool>("exclude_outside")},
                         {"cubic_coeff_a", node.attr<double>("cubic_coefficient")},
                         {"extrapolation_value", node.attr<double>("outside")}};
  node.add_list("axes", "axes", arguments);
  node.finish("Resize", {node.in(0), node.in(1), node.in_as(2, DType::float32), node.in_as_list(3)},
              arguments);
}

void export_grid_sample(ExportNode& node) {
  node.finish("GridSample", node.all_in(),
              {{"mode", node.attr<std::string_view>("mode")},
               {"padding_mode", node.attr<std::string_view>("padding")},
               {"align_corners", node.attr<bool>("align_corners")}});
}

void export_col2im(ExportNode& node) {
  Arguments arguments;
  for (const char* name : {"strides", "dilations", "pads"}) {
    node.add_list(name, name, arguments);
  }
  node.finish("Col2Im", node.all_in(), arguments);
}

}  // namespace

void add_convention_exporters(Exporters& exporters) {
  exporters["onnx.reshaped_sizes"] = export_reshaped_sizes;
  exporters["onnx.flat_sizes"] = export_flat_sizes;
  exporters["onnx.resize"] = export_resize;
  exporters["onnx.grid_sample"] = export_grid_sample;
  exporters["onnx.col2im"] = export_col2im;

  exporters["onnx.checked"] = [](ExportNode& node) {
    node.finish("Identity", {node.in_as(0, DType::int64)});
  };
  exporters["onnx.repeats"] = [](ExportNode& node) {
    node.finish("Identity", {node.in_as_list(1)});
  };
  exporters["onnx.expand"] = [](ExportNode& node) {
    node.finish("Expand", {node.in(0), node.in_as_list(1)});
  };
  exporters["onnx.pad"] = [](ExportNode& node) {
    node.finish("Pad", {node.in(0), node.in_as_list(1), node.in(2), node.in_as_list(3)},
                node.arguments());
  };
  exporters["onnx.gather_elements"] = [](ExportNode& node) {
    node.finish("GatherElements", node.all_in(), node.arguments());
  };
  exporters["onnx.scatter_elements"] = [](ExportNode& node) {
    node.finish("ScatterElements", node.all_in(),
                {{"axis", node.attr<int64_t>("axis")}, scatter_reduction(node)});
  };
}

}  // namespace tenon::onnx_format
