// The operators that scale, mend, pick and join features, and ZipMap.

#include <cmath>
#include <cstdint>
#include <string_view>
#include <vector>

#include "classical/lists.hpp"
#include "known_values.hpp"

namespace tenon::onnx_format::classical {
namespace {

/// `x` itself, if a list of this length has one entry for each of its features, or one for all.
Value fitting(const ImportNode& node, Value x, size_t length) {
  return length == 1
             ? x
             : node.call("onnx.feature_rows", {x}, {{"features", length}, {"batched", false}});
}

void import_scaler(const ImportNode& node) {
  const DType dtype = node.dtype() == DType::float64 ? DType::float64 : DType::float32;
  Value y = node.cast(node.input(0), dtype);
  if (const std::vector<double> offset = node.reals("offset"); !offset.empty()) {
    y = fitting(node, y, offset.size()) - vector_of(node, offset, dtype);
  }
  if (const std::vector<double> scale = node.reals("scale"); !scale.empty()) {
    y = fitting(node, y, scale.size()) * vector_of(node, scale, dtype);
  }
  node.emit("cast", {y}, {{"dtype", DType::float32}});
}

Value row_norms(const ImportNode& node, Value x) {
  const auto norm = node.attr<std::string_view>("norm");
  if (norm == "MAX") {
    return node.call("max", {x}, {{"axes", {-1}}, {"keepdims", true}});
  }
  require(norm == "L1" || norm == "L2", "'norm' must be MAX, L1 or L2, not '", norm, "'");
  return norm == "L1" ? row_sums(node, node.call("abs", {x}))
                      : node.call("norm", {x}, {{"axes", {-1}}, {"keepdims", true}});
}

/// In float64, where the norm of any float32 row fits.
void import_normalizer(const ImportNode& node) {
  const Value x = node.cast(node.input(0), DType::float64);
  const Value norms = row_norms(node, x);
  const Value is_zero = node.call("equal", {norms, node.builder().scalar(0, x.dtype())});
  node.emit("cast", {node.call("where", {is_zero, x, x / norms})}, {{"dtype", DType::float32}});
}

void import_imputer(const ImportNode& node) {
  if (kFloats.contains(node.dtype())) {
    const std::vector<double> values = node.reals("imputed_value_floats");
    require(!values.empty(), "an input of floats needs 'imputed_value_floats'");
    const Value x = fitting(node, node.input(0), values.size());
    const auto replaced = node.attr<double>("replaced_value_float");
    const Value is_missing = std::isnan(replaced) ? node.call("isnan", {x})
                                                  : node.call("equal", {x, node.number(replaced)});
    node.emit("where", {is_missing, vector_of(node, values, node.dtype()), x});
    return;
  }

  const Ints values = node.attr<Ints>("imputed_value_int64s");
  require(!values.empty(), "an input of integers needs 'imputed_value_int64s'");
  const Value x = fitting(node, node.input(0), values.size());
  const Value replaced = node.integer(node.attr<int64_t>("replaced_value_int64"));
  node.emit("where",
            {node.call("equal", {x, replaced}), node.cast(node.integers(values), node.dtype()), x});
}

void import_binarizer(const ImportNode& node) {
  const DType dtype = kFloats.contains(node.dtype()) ? node.dtype() : DType::float64;
  const Value threshold = node.builder().scalar(node.attr<double>("threshold"), dtype);
  node.emit("cast", {node.call("greater", {node.input(0), threshold})}, {{"dtype", node.dtype()}});
}

void import_array_feature_extractor(const ImportNode& node) {
  Value places = node.call("reshape", {node.input(1)}, {{"shape", {-1}}});
  if (!is_at_least(node.input(1), 0)) {
    places = node.call("onnx.checked", {places, node.integer(0), node.integer(INT64_MAX)},
                       {{"rule", "an index is negative"}});
  }
  node.emit("take", {node.call("onnx.feature_rows", {node.input(0)}), places}, {{"axis", -1}});
}

/// Each input is cut to its width, or filled up with zeros.
void import_feature_vectorizer(const ImportNode& node) {
  const Ints widths = integers_of_length(node, "inputdimensions", node.inputs().size());
  Values parts;
  for (const int64_t width : widths) {
    require(width >= 0, "'inputdimensions' cannot hold ", width);
    const Value rows = node.call("onnx.feature_rows", {node.input(parts.size())});
    const Value flat =
        node.call("reshape", {rows, node.call("onnx.flat_sizes", {rows}, {{"axis", 1}})});
    const Value padded =
        node.call("pad", {node.cast(flat, DType::float32), node.integers({0, 0, 0, width})});
    parts.push_back(columns_of(node, padded, 0, width));
  }
  node.emit("concat", parts, {{"axis", 1}});
}

/// The maps stay the rows of a tensor, with a column for each label.
void import_zip_map(const ImportNode& node) {
  const size_t labels =
      node.attr<Ints>("classlabels_int64s").size() + node.strings("classlabels_strings").size();
  node.emit("onnx.feature_rows", node.inputs(), {{"features", labels}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMlDomain)
      .add("ArrayFeatureExtractor", import_array_feature_extractor)
      .add("Binarizer", import_binarizer)
      .add("FeatureVectorizer", import_feature_vectorizer)
      .add("Imputer", import_imputer)
      .add("Normalizer", import_normalizer)
      .add("Scaler", import_scaler)
      .add("ZipMap", import_zip_map);
}

}  // namespace tenon::onnx_format::classical
