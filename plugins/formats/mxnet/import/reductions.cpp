// Reductions and orderings.

#include "import/importer.hpp"

namespace tenon::mxnet {
namespace {

/// Without NumPy's shapes there is no rank 0, and what would have it has the shape (1,).
Values give_reduced(const ImportNode& node, Value reduced) {
  const Value typed = node.step("cast", {reduced}, {{"dtype", node.input(0).dtype()}});
  return node.symbol.has_numpy_shapes ? Values{typed} : node.give("mxnet.at_least_1d", {typed});
}

Value reduced(ImportNode& node, const char* op, Value x) {
  const Settings::Tuple listed = node.tuple("axis");
  Value axes = listed.empty() ? Value() : node.integers(listed);
  if (node.flag("exclude", false) && !listed.empty()) {
    axes = node.step("mxnet.other_axes", {x}, {{"axes", Ints(listed)}});
  }
  return node.step(op, {x, axes}, {{"keepdims", node.flag("keepdims", false)}});
}

Values import_norm(ImportNode& node) {
  const Value x = node.input(0);
  return give_reduced(node, node.choice("ord", {"2", "1"}) == "1"
                                ? reduced(node, "sum", node.step("abs", {x}))
                                : reduced(node, "norm", x));
}

Values import_place_of_extreme(ImportNode& node, const char* op) {
  constexpr int64_t kFirstWithNegativeAxes = 905;
  Arguments arguments = {{"keepdims", node.flag("keepdims", false)}};
  const bool means_all =
      node.integer("axis", 0) == -1 && node.symbol.version < kFirstWithNegativeAxes;
  if (node.has("axis") && !means_all) {
    arguments.emplace_back("axis", node.integer("axis"));
  }
  return give_reduced(node, node.step(op, {node.input(0)}, arguments));
}

/// An ordering's axis is the last unless it is given, but "None" means the flattened tensor.
std::pair<Value, int64_t> to_order(ImportNode& node) {
  if (node.source.settings.contains("axis") && !node.has("axis")) {
    return {node.step("reshape", {node.input(0)}, {{"shape", {-1}}}), 0};
  }
  return {node.input(0), node.integer("axis", -1)};
}

Value as_asked(ImportNode& node, Value indices) {
  return node.step("cast", {indices}, {{"dtype", node.dtype("dtype", DType::float32)}});
}

Values import_topk(ImportNode& node) {
  const auto [x, axis] = to_order(node);
  const int64_t count = node.integer("k", 1);
  const Values found =
      node.add({.op = "topk",
                .inputs = {x, count < 1 ? node.size_of(x, axis) : node.index(count)},
                .arguments = {{"axis", axis}, {"largest", !node.flag("is_ascend", false)}},
                .output_count = 2,
                .name = node.source.name});

  const Value indices = as_asked(node, found[1]);
  const std::string_view wanted = node.choice("ret_typ", {"indices", "value", "both"});
  if (wanted == "both") {
    return {found[0], indices};
  }
  return {wanted == "value" ? found[0] : indices};
}

Value ordered(ImportNode& node, const char* op) {
  const auto [x, axis] = to_order(node);
  return node.step(op, {x}, {{"axis", axis}, {"descending", !node.flag("is_ascend", true)}});
}

}  // namespace

void add_reduction_importers(Catalog& catalog) {
  for (const auto& [names, op] : {std::pair{"sum sum_axis", "sum"},
                                  {"mean", "mean"},
                                  {"prod", "prod"},
                                  {"max max_axis", "max"},
                                  {"min min_axis", "min"}}) {
    catalog.add(names, [op](ImportNode& node) {
      return give_reduced(node, reduced(node, op, node.input(0)));
    });
  }
  catalog.add("norm", import_norm);
  catalog.add("argmax", [](ImportNode& node) { return import_place_of_extreme(node, "argmax"); });
  catalog.add("argmin", [](ImportNode& node) { return import_place_of_extreme(node, "argmin"); });
  catalog.add("argmax_channel", [](ImportNode& node) {
    return node.give_as_input("argmax", {node.input(0)}, {{"axis", 1}});
  });
  catalog.add("topk", import_topk);
  catalog.add("sort", [](ImportNode& node) { return Values{ordered(node, "sort")}; });
  catalog.add("argsort",
              [](ImportNode& node) { return Values{as_asked(node, ordered(node, "argsort"))}; });
}

}  // namespace tenon::mxnet
