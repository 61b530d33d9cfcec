// Operators that make tensors from constants and sizes.

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

void import_constant_of_shape(const ImportNode& node) {
  const Value value = node.has_attr("value") ? as_scalar(node, node.attr<Value>("value"))
                                             : node.builder().scalar(0, DType::float32);
  node.emit("full", {node.input(0), value});
}

void import_range(const ImportNode& node) {
  node.emit("arange", {as_scalar(node, node.input(0)), as_scalar(node, node.input(1)),
                       as_scalar(node, node.input(2))});
}

/// The diagonal that each element of the matrices in `x` lies on; those above the main one are
/// positive.
Value diagonals(const ImportNode& node, Value x) {
  return positions(node, x, -1) - positions(node, x, -2);
}

void import_eye_like(const ImportNode& node) {
  const Value matrix = node.call("transpose", node.inputs(), {{"axes", {0, 1}}});
  const Value ones =
      node.call("equal", {diagonals(node, matrix), node.integer(node.attr<int64_t>("k"))});
  node.emit("cast", {ones},
            {{"dtype", node.has_attr("dtype") ? node.attr<DType>("dtype") : node.dtype()}});
}

void import_trilu(const ImportNode& node) {
  const Value x = node.input(0);
  const Value limit = node.input(1) ? as_scalar(node, node.input(1)) : node.integer(0);
  const Value kept = node.call(node.attr<bool>("upper") ? "greater_equal" : "less_equal",
                               {diagonals(node, x), limit});
  node.emit("where", {kept, x, node.number(0)});
}

void import_one_hot(const ImportNode& node) {
  const auto axis = node.attr<int64_t>("axis");
  const Value depth = node.cast(as_scalar(node, node.input(1)), DType::int64);
  const Value indices =
      node.call("expand_dims", {node.cast(node.input(0), DType::int64), node.integers({axis})});
  const Value classes = aligned(node, counted_to(node, depth), indices, axis);

  const Value from_end = node.call("less", {indices, node.integer(0)});
  const Value wrapped = node.call("where", {from_end, indices + depth, indices});
  const Value values = node.call("reshape", {node.input(2), node.integers({2})});
  node.emit("where",
            {node.call("equal", {wrapped, classes}), node.call("take", {values, node.integer(1)}),
             node.call("take", {values, node.integer(0)})});
}

/// The bins of the spectrum at which the mel bands start, peak and end. Evenly spaced mels are a
/// geometric series in the frequency plus 700 Hz.
Value mel_band_edges(const ImportNode& node) {
  constexpr double kBreakHertz = 700;
  const auto real = [&](size_t index) {
    return node.cast(as_scalar(node, node.input(index)), DType::float64);
  };

  const Value count = node.cast(as_scalar(node, node.input(0)), DType::int64) + 2;
  const Value fractions = node.cast(counted_to(node, count), DType::float64) / count;
  const Value lowest = real(3) + kBreakHertz;
  const Value growth = node.call("power", {(real(4) + kBreakHertz) / lowest, fractions});
  return node.call("floor_divide", {(real(1) + 1) * ((lowest * growth) - kBreakHertz), real(2)});
}

void import_mel_weight_matrix(const ImportNode& node) {
  const Value edges = mel_band_edges(node);
  const auto edges_from = [&](int64_t start, int64_t stop) {
    return node.call("slice", {edges}, {{"starts", {start}}, {"stops", {stop}}});
  };
  const Value starts = edges_from(0, -2);
  const Value peaks = edges_from(1, -1);
  const Value ends = edges_from(2, INT64_MAX);

  const Value half = node.call("floor_divide", {as_scalar(node, node.input(1)), node.integer(2)});
  const Value bins = node.call("expand_dims", {counted_to(node, half + 1)}, {{"axes", {1}}});
  const Value feet = node.call("where", {node.call("less", {bins, peaks}), starts, ends});
  const Value slopes = node.call("where", {node.call("equal", {feet, peaks}), node.number(0),
                                           node.call("relu", {(bins - feet) / (peaks - feet)})});
  const Value weights =
      node.call("where", {node.call("equal", {bins, peaks}), node.number(1), slopes});
  node.emit("cast", {weights}, {{"dtype", node.attr<DType>("output_datatype")}});
}

void import_shape(const ImportNode& node) {
  Arguments range = {{"start", node.attr<int64_t>("start")}};
  if (node.has_attr("end")) {
    range.emplace_back("stop", node.attr<int64_t>("end"));
  }
  node.emit("shape", node.inputs(), range);
}

void import_size(const ImportNode& node) { node.emit("prod", {node.call("shape", node.inputs())}); }

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("Constant", [](const ImportNode& node) { node.set_output(0, node.constant_value()); })
      .add("ConstantOfShape", import_constant_of_shape)
      .add("EyeLike", import_eye_like)
      .add("MelWeightMatrix", import_mel_weight_matrix)
      .add("OneHot", import_one_hot)
      .add("Range", import_range)
      .add("Shape", import_shape)
      .add("Size", import_size)
      .add("Trilu", import_trilu);
}

}  // namespace tenon::onnx_format
