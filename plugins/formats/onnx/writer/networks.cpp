// Convolutions, pools and normalisations.

#include <cmath>
#include <utility>

#include "writer/export_node.hpp"

namespace tenon::onnx_format {
namespace {

Arguments sliding_arguments(const ExportNode& node, Arguments arguments) {
  for (const char* name : {"strides", "dilations", "pads"}) {
    node.add_list(name, name, arguments);
  }
  if (const auto padding = node.attr<std::string_view>("padding"); padding != "explicit") {
    arguments.emplace_back("auto_pad", padding == "same_upper" ? "SAME_UPPER" : "SAME_LOWER");
  }
  return arguments;
}

Arguments window_arguments(const ExportNode& node, Arguments arguments) {
  if (node.attr<bool>("channels_last")) {
    unsupported("unsupported in ONNX: ", node.op(), " with its channels last");
  }
  return sliding_arguments(node, std::move(arguments));
}

Arguments pool_arguments(const ExportNode& node) {
  return window_arguments(node, {{"kernel_shape", node.attr<Ints>("kernel")},
                                 {"ceil_mode", node.attr<bool>("ceil_mode")}});
}

/// ONNX Runtime refuses a pool whose padding is as wide as its kernel.
bool needs_explicit_padding(const ExportNode& node) {
  const auto kernel = node.attr<Ints>("kernel");
  const auto pads = node.attr<Ints>("pads");
  bool is_wide = false;
  for (size_t side = 0; side < pads.size(); ++side) {
    is_wide = is_wide || pads[side] >= kernel[side % kernel.size()];
  }
  return is_wide && node.output_count() == 1 && !node.attr<bool>("ceil_mode");
}

Name pool_padded(ExportNode& node, const char* type, const Name& x, double fill) {
  const auto pads = node.attr<Ints>("pads");
  Extents axes;
  while (2 * axes.size() < std::ssize(pads)) {
    axes.push_back(2 + axes.size());
  }

  Arguments arguments = pool_arguments(node);
  std::erase_if(arguments, [](const Argument& one) { return one.name() == "pads"; });
  const Name value = node.scalar(fill, node.output().dtype());
  return node.emit(type, {node.emit("Pad", {x, node.integers(pads), value, node.integers(axes)})},
                   arguments);
}

void export_max_pool(ExportNode& node) {
  if ((DType::int64 | DType::uint64).contains(node.output().dtype())) {
    unsupported("unsupported in ONNX: max_pool of 64-bit integers");
  }
  if (needs_explicit_padding(node)) {
    node.finish("Identity", {pool_padded(node, "MaxPool", node.in(0), -INFINITY)});
  } else {
    node.finish("MaxPool", node.all_in(), pool_arguments(node));
  }
}

void export_average_pool(ExportNode& node) {
  const bool counts_padding = node.attr<bool>("count_padding");
  if (!needs_explicit_padding(node)) {
    Arguments arguments = pool_arguments(node);
    arguments.emplace_back("count_include_pad", counts_padding);
    node.finish("AveragePool", node.all_in(), arguments);
    return;
  }

  const Name mean = pool_padded(node, "AveragePool", node.in(0), 0);
  if (counts_padding) {
    node.finish("Identity", {mean});
    return;
  }
  const Name ones = node.emit(
      "Expand", {node.scalar(1, node.output().dtype()), node.emit("Shape", {node.in(0)})});
  node.finish("Div", {mean, pool_padded(node, "AveragePool", ones, 0)});
}

void export_conv(ExportNode& node) {
  const NameList operands = {node.in(0), node.in(1), node.in(2)};
  const Arguments arguments = window_arguments(node, {{"group", node.attr<int64_t>("groups")}});
  const auto low = node.attr<double>("low");
  const auto high = node.attr<double>("high");
  if (!node.input(3) && low == -INFINITY && high == INFINITY) {
    node.finish("Conv", operands, arguments);
    return;
  }

  const Name convolved = node.emit("Conv", operands, arguments);
  const DType dtype = node.output().dtype();
  node.finish("Clip", {node.input(3) ? node.emit("Add", {convolved, node.in(3)}) : convolved,
                       node.scalar(low, dtype), node.scalar(high, dtype)});
}

/// Signed bytes, moved up by 128.
Name in_as_unsigned(ExportNode& node, int input, DType dtype) {
  constexpr int kOffset = 128;
  if (dtype == DType::uint8) {
    return node.in_as(input, dtype);
  }
  if (!node.input(input)) {
    return node.scalar(kOffset, DType::uint8);
  }
  const Name moved =
      node.emit("Add", {node.in_as(input, DType::int32), node.scalar(kOffset, DType::int32)});
  return node.emit("Cast", {moved}, {{"to", DType::uint8}});
}

/// One number, or one for each filter, in a shape that broadcasts against channels-first images.
Name along_filters(ExportNode& node, const Name& numbers) {
  const Extents shape = Shape::filled(node.output().rank() - 1, 1).with_size(0, -1).extents();
  return node.reshaped(numbers, node.integers(shape));
}

/// The sums of the images `x`. ONNX Runtime takes one zero point for all filters, and in some
/// versions only unsigned bytes.
Name convolved_integers(ExportNode& node, const Name& x) {
  const Arguments arguments = sliding_arguments(node, {{"group", node.attr<int64_t>("groups")}});
  NameList operands = {x};
  for (const int input : {1, 2, 3}) {
    operands.push_back(in_as_unsigned(node, input, node.input(input % 2).dtype()));
  }
  if (!node.input(3) || node.input(3).shape().count().is(1)) {
    return node.emit("ConvInteger", operands, arguments);
  }

  // Each filter's zero point takes off that many times the sum of each window.
  const Name ones =
      node.emit("Expand", {node.scalar(1, DType::uint8), node.emit("Shape", {operands[1]})});
  const Name windows = node.emit("ConvInteger", {x, ones, operands[2]}, arguments);
  const Name zeros = along_filters(node, node.emit("Cast", {operands[3]}, {{"to", DType::int32}}));
  operands.pop_back();
  return node.emit(
      "Sub", {node.emit("ConvInteger", operands, arguments), node.emit("Mul", {windows, zeros})});
}

void export_conv_integer(ExportNode& node) {
  node.finish("Identity",
              {convolved_integers(node, in_as_unsigned(node, 0, node.input(0).dtype()))});
}

void export_quantized_conv(ExportNode& node) {
  enum : uint8_t { kOffset = 4, kScale, kBias, kYZero };
  const auto moved = [&](const Name& images, int64_t turn) {
    Extents axes{0};
    const int64_t count = node.output().rank() - 1;
    for (int64_t axis = 0; axis < count; ++axis) {
      axes.push_back(1 + ((axis + turn + count) % count));
    }
    return node.attr<bool>("channels_last")
               ? node.emit("Transpose", {images}, {{"perm", Ints(axes)}})
               : images;
  };

  Name y = convolved_integers(node, moved(in_as_unsigned(node, 0, node.input(0).dtype()), -1));
  if (node.input(kOffset)) {
    y = node.emit("Add", {y, along_filters(node, node.in(kOffset))});
  }
  if (node.input(kScale)) {
    y = node.emit("Mul", {node.emit("Cast", {y}, {{"to", DType::float32}}),
                          along_filters(node, node.in_as(kScale, DType::float32))});
  }
  if (node.input(kBias)) {
    y = node.emit("Add", {y, along_filters(node, node.in_as(kBias, DType::float32))});
  }

  if (node.input(kYZero)) {
    node.finish("QuantizeLinear", {moved(y, 1), node.scalar(1, DType::float32),
                                   node.in_as_scalar(kYZero, node.output().dtype())});
  } else {
    node.finish("Identity", {moved(y, 1)});
  }
}

void export_conv_transpose(ExportNode& node) {
  Arguments arguments = window_arguments(node, {{"group", node.attr<int64_t>("groups")}});
  node.add_list("output_padding", "output_padding", arguments);
  node.add_list("output_sizes", "output_shape", arguments);
  node.finish("ConvTranspose", node.all_in(), arguments);
}

void export_batch_norm(ExportNode& node) {
  const Arguments epsilon = {{"epsilon", node.attr<double>("epsilon")}};
  NameList operands = node.all_in();
  if (node.attr<int64_t>("axis") == 1) {
    node.finish("BatchNormalization", operands, epsilon);
    return;
  }

  // With one more axis in front, the channels can always change places with axis 1.
  const int64_t rank = node.input(0).rank();
  Extents order;
  while (order.size() <= rank) {
    order.push_back(order.size());
  }
  std::swap(order[1], order[1 + normalize_axis(node.attr<int64_t>("axis"), rank)]);
  const auto swapped = [&](const Name& x) {
    return node.emit("Transpose", {x}, {{"perm", Ints(order)}});
  };

  const Name front = node.integers(Extents{0});
  operands[0] = swapped(node.emit("Unsqueeze", {operands[0], front}));
  node.finish("Squeeze", {swapped(node.emit("BatchNormalization", operands, epsilon)), front});
}

/// ONNX's operator needs a scale.
void export_layer_norm(ExportNode& node) {
  const auto axis = node.attr<int64_t>("axis");
  const auto ones = [&] {
    const Name shape = node.emit("Shape", {node.in(0)}, {{"start", axis}});
    return node.emit("Expand", {node.scalar(1, node.output().dtype()), shape});
  };
  node.finish("LayerNormalization", {node.in(0), node.input(1) ? node.in(1) : ones(), node.in(2)},
              node.arguments());
}

void export_roi_align(ExportNode& node) {
  node.finish("RoiAlign", {node.in(0), node.in(1), node.in_as(2, DType::int64)},
              {{"output_height", node.attr<int64_t>("height")},
               {"output_width", node.attr<int64_t>("width")},
               {"spatial_scale", node.attr<double>("scale")},
               {"sampling_ratio", node.attr<int64_t>("samples")},
               {"coordinate_transformation_mode",
                node.attr<bool>("aligned") ? "half_pixel" : "output_half_pixel"},
               {"mode", node.attr<std::string_view>("mode") == "max" ? "max" : "avg"}});
}

}  // namespace

void add_network_exporters(Exporters& exporters) {
  exporters["conv"] = export_conv;
  exporters["onnx.conv_integer"] = export_conv_integer;
  exporters["quantized_conv"] = export_quantized_conv;
  exporters["conv_transpose"] = export_conv_transpose;
  exporters["batch_norm"] = export_batch_norm;
  exporters["layer_norm"] = export_layer_norm;
  exporters["max_pool"] = export_max_pool;
  exporters["average_pool"] = export_average_pool;
  exporters["roi_align"] = export_roi_align;
  exporters["softmax"] = [](ExportNode& node) {
    node.finish("Softmax", node.all_in(), node.arguments());
  };
  exporters["log_softmax"] = [](ExportNode& node) {
    node.finish("LogSoftmax", node.all_in(), node.arguments());
  };
}

}  // namespace tenon::onnx_format
