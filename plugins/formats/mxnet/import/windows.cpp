// Convolutions, pools and the other operators on images.

#include <algorithm>
#include <cmath>
#include <numerics/norms.hpp>
#include <numerics/scaling.hpp>
#include <vector>

#include "import/importer.hpp"

namespace tenon::mxnet {
namespace {

using Tuple = Settings::Tuple;

/// A setting with one number for each axis of the kernel.
Tuple per_axis(ImportNode& node, const char* key, size_t rank, int64_t fallback) {
  const Tuple given = node.tuple(key);
  require(given.empty() || given.size() == rank, "the setting '", key, "' needs ", rank,
          " numbers, but has ", given.size());
  return given.empty() ? Tuple(rank, fallback) : given;
}

Tuple joined(Tuple first, const Tuple& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Values import_convolution(ImportNode& node, bool is_transposed) {
  node.choice("layout", {"NCHW", "NCW", "NCDHW"});
  const Tuple kernel = node.tuple("kernel");
  const Tuple pad = per_axis(node, "pad", kernel.size(), 0);
  const int64_t groups = node.integer("num_group", 1);
  const Value weight = node.step("mxnet.filters", {node.input(0), node.input(1)},
                                 {{"kernel", Ints(kernel)},
                                  {"num_filter", node.integer("num_filter")},
                                  {"num_group", groups},
                                  {"transposed", is_transposed}});

  const Values operands = {node.input(0), weight,
                           node.flag("no_bias", is_transposed) ? Value() : node.input(2)};
  Arguments arguments = {{"strides", Ints(per_axis(node, "stride", kernel.size(), 1))},
                         {"dilations", Ints(per_axis(node, "dilate", kernel.size(), 1))},
                         {"groups", groups}};
  if (!is_transposed) {
    arguments.emplace_back("pads", Ints(joined(pad, pad)));
    return node.give("conv", operands, arguments);
  }

  const Tuple adjustment = per_axis(node, "adj", kernel.size(), 0);
  const Tuple target = node.tuple("target_shape");
  if (std::ranges::count(target, 0) == std::ssize(target)) {
    arguments.emplace_back("pads", Ints(joined(pad, pad)));
    arguments.emplace_back("output_padding", Ints(adjustment));
  } else {
    // The odd element of the excess is cropped at the start.
    arguments.emplace_back("output_sizes", Ints(target));
    arguments.emplace_back("padding", "same_lower");
  }
  return node.give("conv_transpose", operands, arguments);
}

Values give_global_pool(ImportNode& node, std::string_view type, Value x) {
  node.ignore({"kernel", "stride", "pad", "pooling_convention", "count_include_pad"});
  const Value axes = node.step("mxnet.other_axes", {x}, {{"axes", {0, 1}}});
  return node.give(type == "avg" ? "mean" : (type == "max" ? "max" : "sum"), {x, axes},
                   {{"keepdims", true}});
}

/// Rounding the count of windows up is rounding down with up to stride - 1 more at the end.
Tuple overhang_of(ImportNode& node, const Tuple& kernel, const Tuple& stride) {
  const bool has_old_rule = node.source.has_old_settings && !node.has("pooling_convention");
  const bool is_full = node.choice("pooling_convention", {"valid", "full"}) == "full";

  Tuple overhang(kernel.size(), 0);
  for (size_t axis = 0; (is_full || has_old_rule) && axis < kernel.size(); ++axis) {
    overhang[axis] = (has_old_rule ? std::min(stride[axis], kernel[axis]) : stride[axis]) - 1;
  }
  return overhang;
}

Values give_pool(ImportNode& node, std::string_view type, Value x) {
  const Tuple kernel = node.tuple("kernel");
  const Tuple stride = per_axis(node, "stride", kernel.size(), 1);
  const Tuple pad = per_axis(node, "pad", kernel.size(), 0);
  const Tuple overhang = overhang_of(node, kernel, stride);
  Tuple after = pad;
  std::ranges::transform(after, overhang, after.begin(), std::plus());

  const bool counts_padding = node.flag("count_include_pad", true);
  Arguments arguments = {{"kernel", Ints(kernel)}, {"strides", Ints(stride)}};
  if (type == "avg" && counts_padding && after != pad) {
    // The padding counts but the overhang does not, so the padding is made real.
    const Tuple widths = joined({0, 0}, pad);
    arguments.emplace_back("pads", Ints(joined(Tuple(kernel.size(), 0), overhang)));
    return node.give("average_pool", {node.step("pad", {x, node.integers(joined(widths, widths))})},
                     arguments);
  }

  arguments.emplace_back("pads", Ints(joined(pad, after)));
  if (type == "max") {
    return node.give("max_pool", {x}, arguments);
  }
  arguments.emplace_back("count_padding", type != "avg" || counts_padding);
  return type == "avg"
             ? node.give("average_pool", {x}, arguments)
             : node.give("multiply",
                         {node.step("average_pool", {x}, arguments),
                          numerics::number_like(x, static_cast<double>(product(kernel)))});
}

/// A pool of the type "lp" with an even power.
Value pooled_norms(ImportNode& node, Value x, double order) {
  if (node.flag("global_pool", false)) {
    node.ignore({"kernel", "stride", "pad", "pooling_convention", "count_include_pad"});
    return node.step("norm", {x, node.step("mxnet.other_axes", {x}, {{"axes", {0, 1}}})},
                     {{"order", order}, {"keepdims", true}});
  }

  const Value pooled = give_pool(node, "max", x)[0];
  const Tuple kernel = node.tuple("kernel");
  const Tuple stride = per_axis(node, "stride", kernel.size(), 1);
  const Tuple pad = per_axis(node, "pad", kernel.size(), 0);
  std::vector<numerics::Windows> windows;
  windows.reserve(kernel.size());
  for (int64_t place = 0; place < std::ssize(kernel); ++place) {
    windows.push_back({.axis = 2 + place,
                       .count = node.size_of(pooled, 2 + place),
                       .origin = -node.index(pad[place]),
                       .size = kernel[place],
                       .stride = stride[place]});
  }
  return numerics::pooled_norms(x, windows, order);
}

Values import_pooling(ImportNode& node) {
  node.choice("layout", {"NCHW", "NCW", "NCDHW"});
  const std::string_view type = node.choice("pool_type", {"max", "avg", "sum", "lp"});
  const auto pool = node.flag("global_pool", false) ? give_global_pool : give_pool;
  const auto power = static_cast<double>(node.integer("p_value", 1));
  if (type == "max" || type == "avg") {
    return pool(node, type, node.input(0));
  }

  using namespace numerics;
  const Value x = node.wide_input();
  if (type == "sum" || power == 1) {
    const Values sums = pool(node, "sum", x);
    return x == node.input(0) ? sums : node.give_rounded(sums[0]);
  }

  if (std::fmod(power, 2) == 0) {
    return node.give_rounded(pooled_norms(node, x, power));
  }

  // Odd powers keep their signs. A channel whose powers would leave the range is scaled first.
  const Value finite = replaced(x, node.step("isinf", {x}), 0);
  const Value peak = peak_of(replaced(finite, node.step("isnan", {x}), 0),
                             node.step("mxnet.other_axes", {x}, {{"axes", {0, 1}}}));
  const Value scale = two_to_the(excess_of(exponent_of(peak), power));
  const Value total = pool(node, "sum", node.step("power", {x / scale, number_like(x, power)}))[0];
  return node.give_narrowed("multiply", {root_of(total, power), scale});
}

Values import_local_response_norm(ImportNode& node) {
  const int64_t size = node.integer("nsize");
  require(size % 2 == 1, "'nsize' must be odd, but is ", size);
  return node.give_rounded(
      numerics::local_response_norm(node.wide_input(), {.size = size,
                                                        .alpha = node.real("alpha", 1e-4),
                                                        .beta = node.real("beta", 0.75),
                                                        .bias = node.real("knorm", 2)}));
}

/// Repeats the pixels of an image until it has `scale` times the height and width of `first`.
Value enlarged(const ImportNode& node, Value image, Value first, int64_t scale) {
  for (const int64_t axis : {2, 3}) {
    const Value size = node.size_of(first, axis) * scale;
    const Value factor = node.step("floor_divide", {size, node.size_of(image, axis)});
    image = node.stretched(image, axis, size, factor);
  }
  return image;
}

Values import_upsampling(ImportNode& node) {
  node.ignore({"num_args"});
  const int64_t scale = node.integer("scale");
  const int64_t channels = node.integer("num_filter", 0);
  const bool adds = node.choice("multi_input_mode", {"concat", "sum"}) == "sum";
  require(scale >= 1, "'scale' must be at least 1, but is ", scale);

  if (node.choice("sample_type", {"nearest", "bilinear"}) == "bilinear") {
    const int64_t size = (2 * scale) - (scale % 2);
    const Value weight =
        node.step("mxnet.expect", {node.input(1)}, {{"shape", Shape{channels, 1, size, size}}});
    return node.give(
        "conv_transpose", {node.input(0), weight},
        {{"strides", {scale, scale}}, {"pads", Ints(Tuple(4, scale / 2))}, {"groups", channels}});
  }

  Values images;
  for (const Value image : node.inputs) {
    images.push_back(enlarged(node, image, node.input(0), scale));
  }
  return adds ? node.give("sum", {node.step("stack", images)}, {{"axes", {0}}})
              : node.give("concat", images, {{"axis", 1}});
}

Values import_crop(ImportNode& node) {
  node.ignore({"num_args", "h_w"});
  const auto area_of = [&node](Value image) { return node.step("shape", {image}, {{"start", 2}}); };
  const Value area =
      node.inputs.size() > 1 ? area_of(node.input(1)) : node.integers(per_axis(node, "h_w", 2, 0));

  Value start = node.integers(per_axis(node, "offset", 2, 0));
  if (node.flag("center_crop", false)) {
    start = node.step("floor_divide", {area_of(node.input(0)) - area, node.index(2)});
  }
  return node.give("slice", {node.input(0), start, start + area}, {{"axes", {2, 3}}});
}

Values import_pad(ImportNode& node) {
  const Tuple pairs = node.tuple("pad_width");
  require(pairs.size() % 2 == 0, "'pad_width' needs two numbers for each axis");
  Tuple widths(pairs.size());
  for (size_t index = 0; index < pairs.size(); ++index) {
    widths[(index / 2) + (index % 2 * pairs.size() / 2)] = pairs[index];
  }

  const std::string_view mode = node.choice("mode", {"constant", "edge", "reflect"});
  const Value fill = node.number(node.real("constant_value", 0));
  return node.give("pad",
                   {node.input(0), node.integers(widths), mode == "constant" ? fill : Value()},
                   {{"mode", mode}});
}

}  // namespace

void add_window_importers(Catalog& catalog) {
  catalog.add("Convolution Convolution_v1",
              [](ImportNode& node) { return import_convolution(node, false); });
  catalog.add("Deconvolution", [](ImportNode& node) { return import_convolution(node, true); });
  catalog.add("Pooling Pooling_v1", import_pooling);
  catalog.add("LRN", import_local_response_norm);
  catalog.add("UpSampling", import_upsampling);
  catalog.add("Crop", import_crop);
  catalog.add("Pad pad", import_pad);
}

}  // namespace tenon::mxnet
