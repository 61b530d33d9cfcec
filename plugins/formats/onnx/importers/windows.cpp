// Convolutions and pools.

#include "importers/windows.hpp"

#include <cstdint>
#include <numerics/norms.hpp>
#include <string_view>
#include <utility>
#include <vector>

#include "importers/steps.hpp"

namespace tenon::onnx_format {

Arguments window_arguments(const ImportNode& node, Arguments others) {
  const auto auto_pad = node.attr<std::string_view>("auto_pad");
  if (auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER") {
    others.emplace_back("padding", auto_pad == "SAME_UPPER" ? "same_upper" : "same_lower");
  } else if (auto_pad != "VALID") {
    require(auto_pad == "NOTSET" || auto_pad.empty(),
            "'auto_pad' must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, not '", auto_pad, "'");
    others.emplace_back("pads", node.attr<Ints>("pads"));
  }

  others.emplace_back("strides", node.attr<Ints>("strides"));
  others.emplace_back("dilations", node.attr<Ints>("dilations"));
  return others;
}

namespace {

constexpr int64_t kFirstSpatialAxis = 2;

Arguments pool_arguments(const ImportNode& node, Arguments others = {}) {
  others.emplace_back("kernel", node.attr<Ints>("kernel_shape"));
  others.emplace_back("ceil_mode", node.attr<bool>("ceil_mode"));
  return window_arguments(node, std::move(others));
}

void import_conv(const ImportNode& node) {
  node.emit("conv", node.inputs(),
            window_arguments(node, {{"groups", node.attr<int64_t>("group")}}));
}

void import_conv_transpose(const ImportNode& node) {
  Arguments arguments = {{"groups", node.attr<int64_t>("group")},
                         {"output_padding", node.attr<Ints>("output_padding")}};
  if (node.has_attr("output_shape")) {
    arguments.emplace_back("output_sizes", node.attr<Ints>("output_shape"));
  }
  node.emit("conv_transpose", node.inputs(), window_arguments(node, std::move(arguments)));
}

void import_average_pool(const ImportNode& node) {
  node.emit("average_pool", node.inputs(),
            pool_arguments(node, {{"count_padding", node.attr<bool>("count_include_pad")}}));
}

/// Renumbers positions in `x` so that within each image the first spatial axis runs fastest.
Value column_major(const ImportNode& node, Value indices, Value x) {
  Value renumbered = node.integer(0);
  Value pixels = node.integer(1);
  for (auto axis = std::ssize(node.attr<Ints>("kernel_shape")); axis-- > 0;) {
    const Value size = size_of(node, x, kFirstSpatialAxis + axis);
    const Value coordinate =
        node.call("remainder", {node.call("floor_divide", {indices, pixels}), size});
    renumbered = (renumbered * size) + coordinate;
    pixels = pixels * size;
  }
  return indices - node.call("remainder", {indices, pixels}) + renumbered;
}

void import_max_pool(const ImportNode& node) {
  NodeSpec pool{.op = "max_pool", .inputs = node.inputs(), .arguments = pool_arguments(node)};
  if (!node.wants_output(1)) {
    node.emit(pool.op, pool.inputs, pool.arguments);
  } else if (!node.attr<bool>("storage_order")) {
    node.emit_all(std::move(pool));
  } else {
    pool.output_count = 2;
    const Values results = node.builder().add(pool);
    node.set_output(0, results[0]);
    node.set_output(1, column_major(node, results[1], node.input(0)));
  }
}

/// The shape that pooling with the node's windows turns into that of input 0.
Value unpooled_shape(const ImportNode& node) {
  const Ints kernel = node.attr<Ints>("kernel_shape");
  const Ints strides = node.attr<Ints>("strides");
  const Ints pads = node.attr<Ints>("pads");
  require(strides.empty() || strides.size() == kernel.size(),
          "'strides' must be as long as 'kernel_shape'");
  require(pads.empty() || pads.size() == 2 * kernel.size(),
          "'pads' must be twice as long as 'kernel_shape'");

  Extents steps{1, 1};
  Extents spans{1, 1};
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const Dim padding = pads.empty() ? 0 : Dim(pads[axis]) + pads[kernel.size() + axis];
    steps.push_back(strides.empty() ? 1 : strides[axis]);
    spans.push_back((kernel[axis] - padding).value());
  }
  return ((node.call("shape", {node.input(0)}) - 1) * node.integers(steps)) + node.integers(spans);
}

void import_max_unpool(const ImportNode& node) {
  const Value shape = node.input(2) ? node.input(2) : unpooled_shape(node);
  const Value count = node.call("prod", {shape}, {{"keepdims", true}});
  const Value flat = node.call(
      "scatter_nd", {node.call("full", {count, node.number(0)}),
                     node.call("expand_dims", {node.input(1)}, {{"axes", {-1}}}), node.input(0)});
  node.emit("reshape", {flat, shape});
}

double norm_order(const ImportNode& node) {
  const auto order =
      node.opset() < 2 ? node.attr<double>("p") : static_cast<double>(node.attr<int64_t>("p"));
  require(order > 0, "'p' must be positive");
  return order;
}

/// The windows of a pool along one spatial axis, of which `pooled` has the number.
numerics::Windows windows_along(const ImportNode& node, Value pooled, size_t place) {
  const auto entry = [&](const char* name, int64_t if_empty) {
    const Ints list = node.attr<Ints>(name);
    return place < list.size() ? list[place] : if_empty;
  };
  const auto axis = kFirstSpatialAxis + static_cast<int64_t>(place);
  const auto auto_pad = node.attr<std::string_view>("auto_pad");
  numerics::Windows windows{.axis = axis,
                            .count = size_of(node, pooled, axis),
                            .origin = -node.integer(auto_pad == "VALID" ? 0 : entry("pads", 0)),
                            .size = entry("kernel_shape", 1),
                            .stride = entry("strides", 1),
                            .dilation = entry("dilations", 1)};

  if (auto_pad.starts_with("SAME")) {
    const Value reach = ((windows.count - 1) * windows.stride) +
                        (node.integer(windows.size - 1) * windows.dilation) + 1;
    const Value padding = node.call("relu", {reach - size_of(node, node.input(0), axis)});
    const Value half = padding + (auto_pad == "SAME_LOWER" ? 1 : 0);
    windows.origin = -node.call("floor_divide", {half, node.integer(2)});
  }
  return windows;
}

void import_lp_pool(const ImportNode& node) {
  const Value pooled = node.call("max_pool", node.inputs(), pool_arguments(node));
  std::vector<numerics::Windows> windows;
  while (windows.size() < node.attr<Ints>("kernel_shape").size()) {
    windows.push_back(windows_along(node, pooled, windows.size()));
  }
  emit_rounded(node, numerics::pooled_norms(wide_input(node), windows, norm_order(node)));
}

void import_global_lp_pool(const ImportNode& node) {
  const Value x = node.input(0);
  node.emit("norm", {x, axes_from(node, x, kFirstSpatialAxis)},
            {{"keepdims", true}, {"order", norm_order(node)}});
}

Importer global_pool(const char* op) {
  return [op](const ImportNode& node) {
    const Value x = node.input(0);
    node.emit(op, {x, axes_from(node, x, kFirstSpatialAxis)}, {{"keepdims", true}});
  };
}

void import_col2im(const ImportNode& node) {
  node.emit("onnx.col2im", node.inputs(), window_arguments(node, {}));
}

void import_deform_conv(const ImportNode& node) {
  node.emit("onnx.deform_conv", node.inputs(),
            window_arguments(node, {{"groups", node.attr<int64_t>("group")},
                                    {"offset_groups", node.attr<int64_t>("offset_group")}}));
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("AveragePool", import_average_pool)
      .add("Col2Im", import_col2im)
      .add("Conv", import_conv)
      .add("ConvTranspose", import_conv_transpose)
      .add("DeformConv", import_deform_conv)
      .add("GlobalAveragePool", global_pool("mean"))
      .add("GlobalLpPool", import_global_lp_pool)
      .add("GlobalMaxPool", global_pool("max"))
      .add("LpPool", import_lp_pool)
      .add("MaxPool", import_max_pool)
      .add("MaxUnpool", import_max_unpool);
}

}  // namespace tenon::onnx_format
