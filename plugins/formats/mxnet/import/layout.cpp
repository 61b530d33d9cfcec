// Operators that make, rearrange and pick elements.

#include <algorithm>

#include "import/importer.hpp"

namespace tenon::mxnet {
namespace {

Values import_reshape(ImportNode& node) {
  Settings::Tuple codes = node.tuple("shape");
  const Settings::Tuple target = node.tuple("target_shape");
  const bool keeps_first = node.flag("keep_highest", false);
  if (codes.empty() && !target.empty()) {
    codes = target;
    std::ranges::replace(codes, 0, -1);
    codes[0] = keeps_first ? 0 : codes[0];
  }
  return node.give("mxnet.reshape", {node.input(0)},
                   {{"shape", Ints(codes)}, {"reverse", node.flag("reverse", false)}});
}

Values import_split(ImportNode& node) {
  constexpr int64_t kMostParts = 1 << 16;
  const int64_t count = node.integer("num_outputs");
  const int64_t axis = node.integer("axis", 1);
  require(count >= 1 && count <= kMostParts, "'num_outputs' must be from 1 to ", kMostParts);

  Values parts = node.give("split", {node.input(0)}, {{"count", count}, {"axis", axis}},
                           static_cast<int>(count));
  if (node.flag("squeeze_axis", false)) {
    for (Value& part : parts) {
      part = node.step("squeeze", {part}, {{"axes", {axis}}});
    }
  }
  return parts;
}

Values import_slice(ImportNode& node) {
  const auto begin = node.tuple_with_gaps("begin");
  const auto end = node.tuple_with_gaps("end");
  auto step = node.tuple_with_gaps("step");
  require(end.size() == begin.size() && (step.empty() || step.size() == begin.size()),
          "'begin', 'end' and 'step' must have one length");
  step.resize(begin.size());

  Settings::Tuple starts;
  Settings::Tuple stops;
  Settings::Tuple steps;
  for (size_t axis = 0; axis < begin.size(); ++axis) {
    steps.push_back(step[axis].value_or(1));
    starts.push_back(begin[axis].value_or(steps.back() > 0 ? 0 : -1));
    stops.push_back(end[axis].value_or(steps.back() > 0 ? INT64_MAX : INT64_MIN));
  }
  return node.give("slice", {node.input(0)},
                   {{"starts", Ints(starts)}, {"stops", Ints(stops)}, {"steps", Ints(steps)}});
}

Values import_slice_like(ImportNode& node) {
  const Settings::Tuple listed = node.tuple("axes");
  const Value axes = listed.empty() ? Value() : node.integers(listed);
  Value stops = node.step("shape", {node.input(1)});
  stops = axes ? node.step("take", {stops, axes}) : stops;
  return node.give("slice", {node.input(0), node.step("zeros_like", {stops}), stops, axes});
}

Value repeated(const ImportNode& node, Value x, int64_t times, int64_t axis) {
  require(times >= 1, "it must repeat at least once, not ", times, " times");
  return node.stretched(x, axis, node.size_of(x, axis) * times, node.index(times));
}

Value flattened(const ImportNode& node, Value x) {
  return node.step("reshape", {x}, {{"shape", {-1}}});
}

/// Indices of any dtype, brought into an axis as the setting "mode" asks.
Value indices_into(ImportNode& node, Value indices, Value size) {
  indices = node.step("cast", {indices}, {{"dtype", DType::int64}});
  const std::string_view mode = node.choice("mode", {"clip", "wrap", "raise"});
  if (mode == "raise") {
    return indices;
  }
  return mode == "wrap" ? node.step("remainder", {indices, size})
                        : node.step("clip", {indices, node.index(0), size - 1});
}

Values import_pick(ImportNode& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", -1);
  const Value shape =
      node.step("shape", {node.step("sum", {x}, {{"axes", {axis}}, {"keepdims", true}})});
  const Value indices =
      node.step("reshape", {indices_into(node, node.input(1), node.size_of(x, axis)), shape});

  const Value picked = node.step("take_along_axis", {x, indices}, {{"axis", axis}});
  return node.give(
      "mxnet.at_least_1d",
      {node.flag("keepdims", false) ? picked : node.step("squeeze", {picked}, {{"axes", {axis}}})});
}

Values import_broadcast_to(ImportNode& node) {
  const Value wanted = node.integers(node.tuple("shape"));
  const Value keeps =
      node.step("equal", {wanted, node.index(node.symbol.has_numpy_shapes ? -1 : 0)});
  const Value shape = node.step("where", {keeps, node.step("shape", {node.input(0)}), wanted});
  return node.give("broadcast_to", {node.input(0), shape});
}

Values import_broadcast_axis(ImportNode& node) {
  const Settings::Tuple axes = node.tuple("axis");
  const Settings::Tuple sizes = node.tuple("size");
  require(axes.size() == sizes.size(), "'axis' and 'size' must have one length");

  Value x = node.input(0);
  for (size_t index = 0; index < axes.size(); ++index) {
    const Value checked = node.step("squeeze", {x}, {{"axes", {axes[index]}}});
    x = repeated(node, node.step("expand_dims", {checked}, {{"axes", {axes[index]}}}), sizes[index],
                 axes[index]);
  }
  return {x};
}

Values give_filled(ImportNode& node, double value) {
  node.ignore({"ctx"});
  Shape shape;
  for (const int64_t size : node.tuple("shape")) {
    shape.push_back(size < (node.symbol.has_numpy_shapes ? 0 : 1) ? Dim::unknown() : Dim(size));
  }
  require(!shape.empty() || node.symbol.has_numpy_shapes, "its shape has an unknown rank");
  return node.give(
      "mxnet.full", {},
      {{"shape", shape}, {"value", value}, {"dtype", node.dtype("dtype", DType::float32)}});
}

Values import_arange(ImportNode& node) {
  node.ignore({"ctx"});
  node.choice("infer_range", {"False", "false", "0"});
  const auto real = [&node](double value) { return node.scalar(value, DType::float64); };
  const double first = node.real("start", 0);
  const bool has_stop = node.has("stop");
  const Value range =
      node.step("arange", {real(has_stop ? first : 0), real(has_stop ? node.real("stop") : first),
                           real(node.real("step", 1))});

  const int64_t times = node.integer("repeat", 1);
  return node.give("cast", {times == 1 ? range : repeated(node, range, times, 0)},
                   {{"dtype", node.dtype("dtype", DType::float32)}});
}

void add_rearrangements(Catalog& catalog) {
  catalog.add("Reshape reshape", import_reshape);
  catalog.add("Flatten flatten", [](ImportNode& node) {
    return node.give("mxnet.reshape", {node.input(0)}, {{"shape", {0, -1}}});
  });
  catalog.add("_np_reshape _npi_reshape", [](ImportNode& node) {
    node.choice("order", {"C"});
    return node.give("reshape", {node.input(0), node.integers(node.tuple("newshape"))});
  });
  catalog.add("reshape_like", [](ImportNode& node) {
    return node.give("reshape", {node.input(0), node.step("shape", {node.input(1)})});
  });
  catalog.add("transpose _np_transpose _npi_transpose", [](ImportNode& node) {
    const Settings::Tuple axes = node.tuple("axes");
    return node.give("transpose", {node.input(0)},
                     axes.empty() ? Arguments() : Arguments{{"axes", Ints(axes)}});
  });
  catalog.add("SwapAxis swapaxes", [](ImportNode& node) {
    return node.give("mxnet.swap_axes", {node.input(0)},
                     {{"first", node.integer("dim1", 0)}, {"second", node.integer("dim2", 0)}});
  });
  catalog.add("expand_dims", [](ImportNode& node) {
    return node.give("expand_dims", {node.input(0)}, {{"axes", {node.integer("axis")}}});
  });
  catalog.add("squeeze", [](ImportNode& node) {
    const Value axes = node.has("axis") ? node.integers(node.tuple("axis")) : Value();
    return node.give("mxnet.at_least_1d", {node.step("squeeze", {node.input(0), axes})});
  });
  catalog.add("reverse flip", [](ImportNode& node) {
    const Settings::Tuple axes = node.tuple("axis");
    const Value back = node.integers(Settings::Tuple(axes.size(), -1));
    const Value past_start = node.integers(Settings::Tuple(axes.size(), INT64_MIN));
    return node.give("slice", {node.input(0), back, past_start, node.integers(axes), back});
  });
  catalog.add("tile", [](ImportNode& node) {
    return node.give("tile", {node.input(0)}, {{"repeats", Ints(node.tuple("reps"))}});
  });
  catalog.add("repeat", [](ImportNode& node) {
    const Value x = node.has("axis") ? node.input(0) : flattened(node, node.input(0));
    return Values{repeated(node, x, node.integer("repeats"), node.integer("axis", 0))};
  });
  catalog.add("broadcast_to", import_broadcast_to);
  catalog.add("broadcast_axis broadcast_axes", import_broadcast_axis);
  catalog.add("broadcast_like", [](ImportNode& node) {
    return node.give("broadcast_to", {node.input(0), node.step("shape", {node.input(1)})});
  });
}

void add_joins_and_parts(Catalog& catalog) {
  catalog.add("Concat concat _rnn_param_concat", [](ImportNode& node) {
    node.ignore({"num_args"});
    return node.give("concat", node.inputs, {{"axis", node.integer("dim", 1)}});
  });
  catalog.add("stack", [](ImportNode& node) {
    node.ignore({"num_args"});
    return node.give("stack", node.inputs, {{"axis", node.integer("axis", 0)}});
  });
  catalog.add("SliceChannel split", import_split);
  catalog.add("slice crop", import_slice);
  catalog.add("slice_like", import_slice_like);
  catalog.add("slice_axis", [](ImportNode& node) {
    return node.give("slice", {node.input(0)},
                     {{"starts", {node.integer("begin")}},
                      {"stops", {node.integer("end", INT64_MAX)}},
                      {"axes", {node.integer("axis")}}});
  });
  catalog.add("take", [](ImportNode& node) {
    const int64_t axis = node.integer("axis", 0);
    const Value indices = indices_into(node, node.input(1), node.size_of(node.input(0), axis));
    return node.give("take", {node.input(0), indices}, {{"axis", axis}});
  });
  catalog.add("pick", import_pick);
}

}  // namespace

void add_layout_importers(Catalog& catalog) {
  add_rearrangements(catalog);
  add_joins_and_parts(catalog);
  catalog.add("_zeros", [](ImportNode& node) { return give_filled(node, 0); });
  catalog.add("_ones", [](ImportNode& node) { return give_filled(node, 1); });
  catalog.add("_full", [](ImportNode& node) { return give_filled(node, node.real("value")); });
  catalog.add("_arange", import_arange);
  catalog.add("shape_array", [](ImportNode& node) { return node.give("shape", {node.input(0)}); });
}

}  // namespace tenon::mxnet
