// The operators that read an image between its pixels.

#include <cstdint>
#include <string_view>
#include <vector>

#include "importer.hpp"

namespace tenon::onnx_format {
namespace {

/// The mode by its name of today: "bilinear" and "bicubic" have lost their prefix.
std::string_view interpolation_mode(const ImportNode& node) {
  const auto mode = node.attr<std::string_view>("mode");
  return mode.starts_with("bi") ? mode.substr(2) : mode;
}

/// Upsample, and Resize in opset 10.
void import_upsample(const ImportNode& node) {
  std::vector<double> listed = node.reals("scales");
  if (node.has_attr("height_scale")) {
    listed = {1, 1, node.attr<double>("height_scale"), node.attr<double>("width_scale")};
  }
  const Value scales =
      node.input(1)
          ? node.input(1)
          : node.builder().constant(DType::float64, Extents{std::ssize(listed)}, listed.data());
  node.emit("onnx.resize", {node.input(0), Value(), scales},
            {{"mode", interpolation_mode(node)},
             {"coordinates", "asymmetric"},
             {"rounding", "by_scale"}});
}

void import_resize(const ImportNode& node) {
  const auto coordinates = node.attr<std::string_view>("coordinate_transformation_mode");
  const auto policy = node.attr<std::string_view>("keep_aspect_ratio_policy");
  node.emit("onnx.resize",
            {node.input(0), coordinates == "tf_crop_and_resize" ? node.input(1) : Value(),
             node.input(2), node.input(3)},
            {{"mode", node.attr<std::string_view>("mode")},
             {"coordinates", coordinates},
             {"rounding", node.attr<std::string_view>("nearest_mode")},
             {"aspect", policy.empty() ? "stretch" : policy},
             {"axes", node.attr<Ints>("axes")},
             {"antialias", node.attr<bool>("antialias")},
             {"exclude_outside", node.attr<bool>("exclude_outside")},
             {"cubic_coefficient", node.attr<double>("cubic_coeff_a")},
             {"outside", node.attr<double>("extrapolation_value")}});
}

void import_affine_grid(const ImportNode& node) {
  node.emit("onnx.affine_grid", node.inputs(),
            {{"align_corners", node.attr<bool>("align_corners")}});
}

void import_grid_sample(const ImportNode& node) {
  node.emit("onnx.grid_sample", node.inputs(),
            {{"mode", interpolation_mode(node)},
             {"padding", node.attr<std::string_view>("padding_mode")},
             {"align_corners", node.attr<bool>("align_corners")}});
}

void import_roi_align(const ImportNode& node) {
  const auto mode = node.attr<std::string_view>("mode");
  const auto coordinates = node.attr<std::string_view>("coordinate_transformation_mode");
  require(coordinates.empty() || coordinates == "half_pixel" || coordinates == "output_half_pixel",
          "'coordinate_transformation_mode' cannot be '", coordinates, "'");
  node.emit("roi_align", node.inputs(),
            {{"height", node.attr<int64_t>("output_height")},
             {"width", node.attr<int64_t>("output_width")},
             {"scale", node.attr<double>("spatial_scale")},
             {"samples", node.attr<int64_t>("sampling_ratio")},
             {"aligned", coordinates == "half_pixel"},
             {"mode", mode == "avg" ? "mean" : mode}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("AffineGrid", import_affine_grid)
      .add("GridSample", import_grid_sample)
      .add("Resize", import_upsample)
      .add("Resize", import_resize, 11)
      .add("RoiAlign", import_roi_align)
      .add("Upsample", import_upsample);
}

}  // namespace tenon::onnx_format
