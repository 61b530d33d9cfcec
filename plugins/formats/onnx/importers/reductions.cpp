#include <cstdint>
#include <numbers>
#include <numerics/precision.hpp>
#include <numerics/scaling.hpp>

#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

/// The axes to reduce, or an absent value for all. In ONNX an empty list means all, by default.
Value axes_to_reduce(const ImportNode& node) {
  const Value axes = node.input_or_attr(1, "axes");
  if (node.attr<bool>("noop_with_empty_axes")) {
    return axes ? axes : node.integers(Ints());
  }
  if (!axes || axes.is_constant()) {
    return axes && !axes.shape().count().is(0) ? axes : Value();
  }
  return node.call("onnx.axes_or_rest", {node.input(0), axes});
}

Arguments keepdims_of(const ImportNode& node) {
  return {{"keepdims", node.attr<bool>("keepdims")}};
}

/// Input 0, with float64 in place of an integer dtype.
Value real_input(const ImportNode& node) {
  return kFloats.contains(node.dtype()) ? node.input(0) : node.cast(node.input(0), DType::float64);
}

/// Reduces the input, or else what the operator `first` makes of it.
Importer reduction(const char* op, const char* first = nullptr) {
  return [=](const ImportNode& node) {
    const Value terms = first == nullptr ? node.input(0) : node.call(first, {wide_input(node)});
    emit_narrowed(node, op, {terms, axes_to_reduce(node)}, keepdims_of(node));
  };
}

Importer extreme_reduction(const char* op, Extreme of_nothing) {
  return [=](const ImportNode& node) {
    node.emit(op, {node.input(0), axes_to_reduce(node), extreme_of(node, node.dtype(), of_nothing)},
              keepdims_of(node));
  };
}

Importer real_reduction(const char* op) {
  return [op](const ImportNode& node) {
    emit_narrowed(node, op, {real_input(node), axes_to_reduce(node)}, keepdims_of(node));
  };
}

/// A sum may overflow where its logarithm is small, so huge terms are scaled down first.
void import_reduce_log_sum(const ImportNode& node) {
  using namespace numerics;
  const Value x = widened(real_input(node));
  const Value axes = axes_to_reduce(node);
  const auto sum = [&](Value terms) { return node.call("sum", {terms, axes}, keepdims_of(node)); };

  const Value excess = excess_of(exponent_of(peak_of(x, axes)));
  const Value logarithm = node.call("log", {sum(x / two_to_the(excess))});
  emit_narrowed(node, "add", {logarithm, sum(excess) * std::numbers::ln2});
}

Importer position_of_extreme(const char* op) {
  return [op](const ImportNode& node) {
    const Value x = node.input(0);
    const auto axis = node.attr<int64_t>("axis");
    const Arguments arguments = {{"axis", axis}, {"keepdims", node.attr<bool>("keepdims")}};
    if (!node.attr<bool>("select_last_index")) {
      node.emit(op, {x}, arguments);
      return;
    }

    const Value reversed =
        node.call("slice", {x},
                  {{"starts", {-1}}, {"stops", {INT64_MIN}}, {"axes", {axis}}, {"steps", {-1}}});
    node.emit("subtract", {size_of(node, x, axis) - 1, node.call(op, {reversed}, arguments)});
  };
}

Importer accumulation(const char* combine) {
  return [combine](const ImportNode& node) {
    node.emit("onnx.accumulate", node.inputs(),
              {{"combine", combine},
               {"exclusive", node.attr<bool>("exclusive")},
               {"reverse", node.attr<bool>("reverse")}});
  };
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("ArgMax", position_of_extreme("argmax"))
      .add("ArgMin", position_of_extreme("argmin"))
      .add("CumProd", accumulation("multiply"))
      .add("CumSum", accumulation("add"))
      .add("ReduceL1", reduction("sum", "abs"))
      .add("ReduceL2", real_reduction("norm"))
      .add("ReduceLogSum", import_reduce_log_sum)
      .add("ReduceLogSumExp", real_reduction("logsumexp"))
      .add("ReduceMax", extreme_reduction("max", Extreme::lowest))
      .add("ReduceMean", real_reduction("mean"))
      .add("ReduceMin", extreme_reduction("min", Extreme::highest))
      .add("ReduceProd", reduction("prod"))
      .add("ReduceSum", reduction("sum"))
      .add("ReduceSumSquare", reduction("sum", "square"));
}

}  // namespace tenon::onnx_format
