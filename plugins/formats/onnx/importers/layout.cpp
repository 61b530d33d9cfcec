#include <algorithm>
#include <string_view>
#include <vector>

#include "importer.hpp"
#include "importers/steps.hpp"
#include "known_values.hpp"

namespace tenon::onnx_format {
namespace {

void import_reshape(const ImportNode& node) {
  Value sizes = node.input(1);
  if (!sizes.is_constant() || std::ranges::count(sizes.integers(), 0) > 0) {
    sizes = node.call("onnx.reshaped_sizes", node.inputs(),
                      {{"allowzero", node.attr<bool>("allowzero")}});
  }
  node.emit("reshape", {node.input(0), sizes});
}

void import_flatten(const ImportNode& node) {
  const Value sizes =
      node.call("onnx.flat_sizes", node.inputs(), {{"axis", node.attr<int64_t>("axis")}});
  node.emit("reshape", {node.input(0), sizes});
}

/// An empty list of axes is as good as none.
void import_squeeze(const ImportNode& node) {
  const Value axes = node.input_or_attr(1, "axes");
  const bool is_empty = axes && axes.is_constant() && axes.shape().count().is(0);
  node.emit("squeeze", {node.input(0), is_empty ? Value() : axes});
}

void import_unsqueeze(const ImportNode& node) {
  node.emit("expand_dims", {node.input(0), node.input_or_attr(1, "axes")});
}

void import_transpose(const ImportNode& node) {
  node.emit("transpose", node.inputs(),
            node.has_attr("perm") ? Arguments{{"axes", node.attr<Ints>("perm")}} : Arguments());
}

void import_concat(const ImportNode& node) {
  node.emit("concat", node.inputs(), {{"axis", node.attr<int64_t>("axis")}});
}

void import_split(const ImportNode& node) {
  const Arguments arguments = {{"count", node.output_count()},
                               {"axis", node.attr<int64_t>("axis")}};
  Value sizes = node.input_or_attr(1, "split");
  if (node.has_attr("num_outputs")) {
    require(!sizes, "it may have 'split' or 'num_outputs', but not both");
    require(node.attr<int64_t>("num_outputs") == node.output_count(), "'num_outputs' is ",
            node.attr<int64_t>("num_outputs"), ", but it has ", node.output_count(), " outputs");
    sizes = node.call("onnx.split_sizes", {node.input(0)}, arguments);
  }
  node.emit_all({.op = "split", .inputs = {node.input(0), sizes}, .arguments = arguments});
}

/// Stepping backward from before the first element, ONNX starts at that element, where Python takes
/// nothing.
Value clamped_starts(const ImportNode& node, Value starts, Value axes, Value steps) {
  // A longer list must not stretch `starts` by broadcasting, or the slice could not refuse it.
  const auto one_per_start = [&](Value list) {
    return node.call("slice", {list, node.integers({0}), node.call("shape", {starts})});
  };
  const Value shape = node.call("shape", {node.input(0)});
  const Value sizes = one_per_start(axes ? node.call("take", {shape, axes}) : shape);
  return node.call("where",
                   {node.call("less", {one_per_start(steps), node.integer(0)}),
                    node.call("maximum", {starts, node.call("negative", {sizes})}), starts});
}

void import_slice(const ImportNode& node) {
  Value starts = node.input_or_attr(1, "starts");
  const Value axes = node.input_or_attr(3, "axes");
  const Value steps = node.input(4);
  if (steps && !is_at_least(steps, 1) && !is_at_least(starts, -1)) {
    starts = clamped_starts(node, starts, axes, steps);
  }
  node.emit("slice", {node.input(0), starts, node.input_or_attr(2, "ends"), axes, steps});
}

void import_pad(const ImportNode& node) {
  const Value widths = node.input_or_attr(1, "pads");
  const Value axes = node.input(3);
  const Value value = node.has_attr("value") ? node.number(node.attr<double>("value"))
                      : node.input(2)        ? as_scalar(node, node.input(2))
                                             : Value();
  const Arguments mode = {{"mode", node.attr<std::string_view>("mode")}};

  if (!axes && is_at_least(widths, 0)) {
    node.emit("pad", {node.input(0), widths, value}, mode);
  } else {
    node.emit("onnx.pad", {node.input(0), widths, value, axes}, mode);
  }
}

/// The odd element that is added or taken away is at the end.
void import_center_crop_pad(const ImportNode& node) {
  const Value axes = node.has_attr("axes") ? node.integers(node.attr<Ints>("axes")) : Value();
  const Value shape = node.call("shape", {node.input(0)});
  const Value sizes = axes ? node.call("take", {shape, axes}) : shape;
  const Value wanted =
      node.call("reshape", {node.cast(node.input(1), DType::int64), node.call("shape", {sizes})});

  const auto half_excess = [&](Value over, Value under) {
    const Value excess = node.call("maximum", {over - under, node.integer(0)});
    return node.call("floor_divide", {excess, node.integer(2)});
  };
  const Value before = half_excess(wanted, sizes) - half_excess(sizes, wanted);
  const Value widths = node.call("concat", {before, wanted - sizes - before});
  node.emit("onnx.pad", {node.input(0), widths, Value(), axes});
}

/// The sizes of a batch of images, each as a vector of one, and the side of a block of pixels.
struct BlockedImages {
  explicit BlockedImages(const ImportNode& node)
      : block(node.integers({node.attr<int64_t>("blocksize")})) {
    require(node.attr<int64_t>("blocksize") > 0, "'blocksize' must be positive");
    const Value x = node.call("transpose", node.inputs(), {{"axes", {0, 1, 2, 3}}});
    const auto size = [&](int64_t axis) {
      return node.call("shape", {x}, {{"start", axis}, {"stop", axis + 1}});
    };
    batch = size(0);
    channels = size(1);
    height = size(2);
    width = size(3);
  }

  Value block;
  Value batch;
  Value channels;
  Value height;
  Value width;
};

void emit_rearranged(const ImportNode& node, const Values& split, Ints axes, const Values& merged) {
  const Value blocks = node.call("reshape", {node.input(0), node.call("concat", split)});
  node.emit("reshape",
            {node.call("transpose", {blocks}, {{"axes", axes}}), node.call("concat", merged)});
}

/// Whether the channels count through the depth first, and then through a block's pixels.
bool is_depth_innermost(const ImportNode& node) {
  const std::string_view mode = node.has_attr("mode") ? node.attr<std::string_view>("mode") : "DCR";
  require(mode == "DCR" || mode == "CRD", "'mode' must be DCR or CRD, not '", mode, "'");
  return mode == "DCR";
}

void import_depth_to_space(const ImportNode& node) {
  const auto [block, batch, channels, height, width] = BlockedImages(node);
  const Value depth = node.call("floor_divide", {channels, block * block});
  const Values merged = {batch, depth, height * block, width * block};
  if (is_depth_innermost(node)) {
    emit_rearranged(node, {batch, block, block, depth, height, width}, Extents{0, 3, 4, 1, 5, 2},
                    merged);
  } else {
    emit_rearranged(node, {batch, depth, block, block, height, width}, Extents{0, 1, 4, 2, 5, 3},
                    merged);
  }
}

void import_space_to_depth(const ImportNode& node) {
  const auto [block, batch, channels, height, width] = BlockedImages(node);
  const Value rows = node.call("floor_divide", {height, block});
  const Value columns = node.call("floor_divide", {width, block});
  emit_rearranged(node, {batch, channels, rows, block, columns, block},
                  is_depth_innermost(node) ? Extents{0, 3, 5, 1, 2, 4} : Extents{0, 1, 3, 5, 2, 4},
                  {batch, channels * block * block, rows, columns});
}

void import_tile(const ImportNode& node) {
  node.emit("tile", {node.input(0), node.call("onnx.repeats", node.inputs())});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("CenterCropPad", import_center_crop_pad)
      .add("Concat", import_concat)
      .add("DepthToSpace", import_depth_to_space)
      .add("Expand", same_as("onnx.expand"))
      .add("Flatten", import_flatten)
      .add("Pad", import_pad)
      .add("Reshape", import_reshape)
      .add("Slice", import_slice)
      .add("SpaceToDepth", import_space_to_depth)
      .add("Split", import_split)
      .add("Squeeze", import_squeeze)
      .add("Tile", import_tile)
      .add("Transpose", import_transpose)
      .add("Unsqueeze", import_unsqueeze);
}

}  // namespace tenon::onnx_format
