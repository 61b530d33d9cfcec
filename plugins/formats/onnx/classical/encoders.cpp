// The operators on categories, where those are numbers.

#include <cstdint>
#include <string>

#include "classical/lists.hpp"

namespace tenon::onnx_format::classical {
namespace {

void import_one_hot_encoder(const ImportNode& node) {
  const Ints categories = node.attr<Ints>("cats_int64s");
  require(!categories.empty(), "'cats_int64s' must list the categories");

  const Value x = node.call("expand_dims", {node.input(0)}, {{"axes", {-1}}});
  Value hot = node.call("equal", {node.cast(x, DType::int64), node.integers(categories)});
  if (kFloats.contains(node.dtype())) {
    hot = node.call("logical_and", {hot, node.call("logical_not", {node.call("isnan", {x})})});
  }
  if (!node.attr<bool>("zeros")) {
    const Value is_known = node.call("any", {hot}, {{"axes", {-1}}, {"keepdims", true}});
    const Value one = node.integer(1);
    hot = hot * node.call("onnx.checked", {node.cast(is_known, DType::int64), one, one},
                          {{"rule", "an element is in no category, and 'zeros' is 0"}});
  }
  node.emit("cast", {hot}, {{"dtype", DType::float32}});
}

/// The "keys" or the "values", from the one attribute that lists them.
Value encoder_list(const ImportNode& node, const std::string& role) {
  Values lists;
  if (const std::string name = role + "_tensor"; node.has_attr(name.c_str())) {
    lists.push_back(node.attr<Value>(name.c_str()));
  }
  if (const std::string name = role + "_int64s"; node.has_attr(name.c_str())) {
    lists.push_back(node.integers(node.attr<Ints>(name.c_str())));
  }
  if (const std::string name = role + "_floats"; node.has_attr(name.c_str())) {
    lists.push_back(vector_of(node, node.reals(name.c_str())));
  }
  require(lists.size() == 1 && lists[0].read().rank() == 1, "exactly one attribute must list the ",
          role, ", as a vector");
  return lists[0];
}

/// The value of an unknown key, as a vector.
Value encoder_default(const ImportNode& node, DType dtype) {
  Value value = node.integer(node.attr<int64_t>("default_int64"));
  if (node.has_attr("default_tensor")) {
    value = node.attr<Value>("default_tensor");
    require(value.dtype() == dtype && value.read().count() == 1,
            "'default_tensor' must be one element of the values' dtype, ", dtype);
  } else if (kFloats.contains(dtype)) {
    value = node.builder().scalar(node.attr<double>("default_float"), dtype);
  }
  return node.call("reshape", {node.cast(value, dtype)}, {{"shape", {1}}});
}

void import_label_encoder(const ImportNode& node) {
  constexpr int kLastKeyWinsSince = 4;

  Value keys = encoder_list(node, "keys");
  Value values = encoder_list(node, "values");
  require(keys.dtype() == node.dtype(), "the keys are ", keys.dtype(), ", but the input is ",
          node.dtype());
  require(keys.read().count() == values.read().count(), "it has ", keys.read().count(),
          " keys, but ", values.read().count(), " values");

  if (node.opset() >= kLastKeyWinsSince) {
    for (Value* list : {&keys, &values}) {
      *list = node.call("slice", {*list, node.integers({-1}), node.integers({INT64_MIN}),
                                  node.integers({0}), node.integers({-1})});
    }
  }

  const Value order = node.call("argsort", {keys});
  const Value places =
      node.call("onnx.find_keys", {node.input(0), node.call("take", {keys, order})});
  const Value table = side_by_side(
      node, {node.call("take", {values, order}), encoder_default(node, values.dtype())});
  node.emit("take", {table, places});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin, kMlDomain)
      .add("LabelEncoder", import_label_encoder, 2)
      .add("OneHotEncoder", import_one_hot_encoder);
}

}  // namespace tenon::onnx_format::classical
