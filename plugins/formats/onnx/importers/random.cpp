// The operators that draw random numbers.

#include <bit>
#include <cstdint>
#include <functional>
#include <string>

#include "foreign/draw_counter.hpp"
#include "importer.hpp"
#include "importers/steps.hpp"

namespace tenon::onnx_format {
namespace {

/// New numbers for each call. Those of a node with a seed follow from it and from how often the
/// node has drawn since its model was read. Any other node has a key of its own, for when its
/// counter is made to repeat.
template <typename Seed = double>
Value drawn(const ImportNode& node, const char* distribution, Value shape,
            const Arguments& arguments) {
  const bool is_seeded = node.has_attr("seed");
  const Value key =
      node.integer(is_seeded ? std::bit_cast<int64_t>(node.attr<Seed>("seed"))
                             : static_cast<int64_t>(std::hash<std::string>()(node.output_name(0))));
  const Value counter =
      node.call("onnx.draw_counter", {}, {{"stream", new_draw_stream()}, {"seeded", is_seeded}});
  return node.call(distribution, {shape, key, counter}, arguments);
}

DType drawn_dtype(const ImportNode& node) {
  return node.input(0) && !node.has_attr("dtype") ? node.dtype() : node.attr<DType>("dtype");
}

void emit_drawn_floats(const ImportNode& node, const char* distribution, Arguments arguments) {
  const DType dtype = drawn_dtype(node);
  require(kFloats.contains(dtype), "it draws floats, and not ", dtype);
  arguments.emplace_back("dtype", promote(dtype, DType::float32));

  const Value shape =
      node.input(0) ? node.call("shape", node.inputs()) : node.integers(node.attr<Ints>("shape"));
  node.emit("cast", {drawn(node, distribution, shape, arguments)}, {{"dtype", dtype}});
}

void import_random_normal(const ImportNode& node) {
  emit_drawn_floats(
      node, "random_normal",
      {{"mean", node.attr<double>("mean")}, {"deviation", node.attr<double>("scale")}});
}

void import_random_uniform(const ImportNode& node) {
  emit_drawn_floats(node, "random_uniform",
                    {{"low", node.attr<double>("low")}, {"high", node.attr<double>("high")}});
}

Value drawn_fractions(const ImportNode& node, Value shape) {
  return drawn(node, "random_uniform", shape, {{"dtype", DType::float64}});
}

void import_bernoulli(const ImportNode& node) {
  const Value fractions = drawn_fractions(node, node.call("shape", node.inputs()));
  node.emit("cast", {node.call("less", {fractions, node.input(0)})},
            {{"dtype", drawn_dtype(node)}});
}

void emit_dropped(const ImportNode& node, Value ratio) {
  const Value x = wide_input(node);
  const Value fractions =
      drawn<int64_t>(node, "random_uniform", node.call("shape", {x}), {{"dtype", DType::float64}});
  const Value kept = node.call("greater_equal", {fractions, ratio});
  const Value share = node.cast(-ratio + 1, x.dtype());
  emit_rounded(node, x * node.cast(kept, x.dtype()) / share);
  if (node.wants_output(1)) {
    node.set_output(1, kept);
  }
}

/// A node draws only if it is known to train, as a draw is a side effect in every call.
void import_dropout(const ImportNode& node) {
  const Value x = node.input(0);
  const Value ratio = node.input(1) ? node.input(1) : node.builder().scalar(0.5, DType::float32);
  const Value training = node.input(2);
  if (training && is_at_least(training, 1)) {
    emit_dropped(node, node.cast(as_scalar(node, ratio), DType::float64));
    return;
  }

  if (training) {
    node.emit("onnx.idle_dropout", {x, ratio, training});
  } else {
    node.set_output(0, x);
  }
  if (node.wants_output(1)) {
    node.emit("ones_like", {x}, {{"dtype", node.opset() < 10 ? node.dtype() : DType::boolean}}, 1);
  }
}

/// A sample is the number of classes whose running total of weights a drawn share has reached.
void import_multinomial(const ImportNode& node) {
  const auto count = node.attr<int64_t>("sample_size");
  const auto dtype = node.attr<DType>("dtype");
  require(count > 0, "'sample_size' must be positive");
  require(dtype == DType::int32 || dtype == DType::int64, "'dtype' must be int32 or int64");

  // These have the axes (batch, samples, classes).
  const Value layout = node.call(
      "stack", {size_of(node, node.input(0), 0), node.integer(1), size_of(node, node.input(0), 1)});
  const Value logits = node.call("reshape", {node.input(0), layout});
  const Value weights = node.call("softmax", {node.cast(logits, DType::float64)});
  const Value totals = node.call("cumsum", {weights}, {{"axis", 2}});
  const Value shape =
      node.call("stack", {size_of(node, logits, 0), node.integer(count), node.integer(1)});
  const Value shares = drawn_fractions(node, shape) *
                       node.call("max", {totals}, {{"axes", {2}}, {"keepdims", true}});

  const Value samples =
      node.call("sum", {node.call("less_equal", {totals, shares})}, {{"axes", {2}}});
  node.emit("cast", {samples}, {{"dtype", dtype}});
}

}  // namespace

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("Bernoulli", import_bernoulli)
      .add("Dropout", import_dropout)
      .add("Multinomial", import_multinomial)
      .add("RandomNormal", import_random_normal)
      .add("RandomNormalLike", import_random_normal)
      .add("RandomUniform", import_random_uniform)
      .add("RandomUniformLike", import_random_uniform);
}

}  // namespace tenon::onnx_format
