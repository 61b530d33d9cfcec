// Sequences of tensors. What can be settled as the model is read leaves no step behind.

#include <cstdint>
#include <optional>
#include <utility>
#include <variant>

#include "importer.hpp"
#include "importers/steps.hpp"
#include "sequence.hpp"

namespace tenon::onnx_format {
namespace {

constexpr const char* kPositionRule = "'position' must lie within the sequence";

Value elements_of(Value item) { return item.owner().call("reshape", {item}, {{"shape", {-1}}}); }

PackedItems packed_list(const Builder& builder, const ListedItems& list) {
  if (list.values.empty()) {
    return {.elements = builder.constant(list.dtype, Extents{0}, nullptr),
            .shapes = builder.constant(DType::int64, Extents{0, 0}, nullptr)};
  }

  Values elements;
  Values shapes;
  for (const Value item : list.values) {
    elements.push_back(elements_of(item));
    shapes.push_back(builder.call("shape", {item}));
  }
  return {.elements = builder.call("concat", elements), .shapes = builder.call("stack", shapes)};
}

Value item_count(const ImportNode& node, const Sequence& sequence) {
  if (const auto* list = std::get_if<ListedItems>(&sequence)) {
    return node.integer(std::ssize(list->values));
  }
  const auto* split = std::get_if<SplitItems>(&sequence);
  return size_of(node, split != nullptr ? split->lengths : std::get<PackedItems>(sequence).shapes,
                 0);
}

/// What a position may point at. One that is left out is the last of these.
enum class Target : uint8_t { item, gap };

/// A node's position as an index into its sequence, if both are known already.
std::optional<int64_t> known_index(const ImportNode& node, Value position, Target target) {
  const auto* list = std::get_if<ListedItems>(node.sequence(0));
  if (list == nullptr || (position && !position.is_constant())) {
    return std::nullopt;
  }

  const int64_t count = std::ssize(list->values);
  const int64_t last = target == Target::gap ? count : count - 1;
  require(!position || position.read().count() == 1, "'position' must have one element");
  const int64_t index = position ? position.integers()[0] : last;
  require(index >= -count && index <= last, kPositionRule, "\n", index, " is not from ", -count,
          " to ", last);
  return index < 0 ? index + count : index;
}

/// The same as a scalar, which a run works out and checks.
Value computed_index(const ImportNode& node, Value position, Target target) {
  const Value count = item_count(node, *node.sequence(0));
  const Value last = target == Target::gap ? count : count - 1;
  const Value index =
      node.call("onnx.checked", {position ? as_scalar(node, position) : last, -count, last},
                {{"rule", kPositionRule}});
  return node.call("where", {node.call("less", {index, node.integer(0)}), index + count, index});
}

Value between(const ImportNode& node, Value x, Value start, Value stop, int64_t axis = 0) {
  return node.call("slice", {x, elements_of(start), elements_of(stop)}, {{"axes", {axis}}});
}

Value sum_before(const ImportNode& node, Value numbers, Value index) {
  return node.call("sum", {between(node, numbers, node.integer(0), index)});
}

/// Where the elements of an item start.
Value offset_of(const ImportNode& node, const PackedItems& items, Value index) {
  return sum_before(node, node.call("prod", {items.shapes}, {{"axes", {1}}}), index);
}

/// `x` with `middle`, or with nothing, in place of its rows from `start` up to `stop`.
Value spliced(const ImportNode& node, Value x, Value start, Value stop, Value middle = {}) {
  Values parts = {between(node, x, node.integer(0), start), middle,
                  between(node, x, stop, node.integer(INT64_MAX))};
  std::erase(parts, Value());
  return node.call("concat", parts);
}

void import_sequence_at(const ImportNode& node) {
  const Sequence& sequence = *node.sequence(0);
  if (const std::optional<int64_t> index = known_index(node, node.input(1), Target::item)) {
    node.set_output(0, std::get<ListedItems>(sequence).values[*index]);
    return;
  }

  const Value index = computed_index(node, node.input(1), Target::item);
  if (const auto* split = std::get_if<SplitItems>(&sequence)) {
    if (!split->keeps_axis) {
      node.emit("take", {split->whole, index}, {{"axis", split->axis}});
      return;
    }
    const Value start = sum_before(node, split->lengths, index);
    const Value stop = start + node.call("take", {split->lengths, index});
    node.set_output(0, between(node, split->whole, start, stop, split->axis));
    return;
  }

  const PackedItems items = packed(node.builder(), sequence);
  const Value shape = node.call("take", {items.shapes, index});
  const Value start = offset_of(node, items, index);
  node.emit("reshape",
            {between(node, items.elements, start, start + node.call("prod", {shape})), shape});
}

void import_sequence_insert(const ImportNode& node) {
  const Sequence& sequence = *node.sequence(0);
  const Value item = node.input(1);
  require(item.dtype() == item_dtype(sequence), "a sequence of ", item_dtype(sequence),
          " cannot take a tensor of ", item.dtype());
  if (const std::optional<int64_t> index = known_index(node, node.input(2), Target::gap)) {
    ListedItems list = std::get<ListedItems>(sequence);
    list.values.insert(list.values.begin() + *index, item);
    node.set_output(0, std::move(list));
    return;
  }

  const PackedItems items = packed(node.builder(), sequence);
  const Value index = computed_index(node, node.input(2), Target::gap);
  const Value offset = offset_of(node, items, index);

  // An empty sequence takes its rank from its first item.
  const Value shape = node.call("shape", {item});
  const Value layout =
      node.call("stack", {size_of(node, items.shapes, 0), size_of(node, shape, 0)});
  const Value shapes = node.call("reshape", {items.shapes, layout});
  const Value row = node.call("expand_dims", {shape}, {{"axes", {0}}});
  node.set_output(
      0, PackedItems{.elements = spliced(node, items.elements, offset, offset, elements_of(item)),
                     .shapes = spliced(node, shapes, index, index, row)});
}

void import_sequence_erase(const ImportNode& node) {
  if (const std::optional<int64_t> index = known_index(node, node.input(1), Target::item)) {
    ListedItems list = std::get<ListedItems>(*node.sequence(0));
    list.values.erase(list.values.begin() + *index);
    node.set_output(0, std::move(list));
    return;
  }

  const PackedItems items = packed(node.builder(), *node.sequence(0));
  const Value index = computed_index(node, node.input(1), Target::item);
  node.set_output(
      0, PackedItems{.elements = spliced(node, items.elements, offset_of(node, items, index),
                                         offset_of(node, items, index + 1)),
                     .shapes = spliced(node, items.shapes, index, index + 1)});
}

void import_sequence_construct(const ImportNode& node) {
  node.set_output(0, ListedItems{.dtype = node.dtype(), .values = node.inputs()});
}

void import_sequence_empty(const ImportNode& node) {
  const DType dtype = node.has_attr("dtype") ? node.attr<DType>("dtype") : DType::float32;
  node.set_output(0, ListedItems{.dtype = dtype});
}

void import_sequence_length(const ImportNode& node) {
  node.set_output(0, item_count(node, *node.sequence(0)));
}

void import_split_to_sequence(const ImportNode& node) {
  const Value whole = node.input(0);
  const Value split = node.input(1);
  const auto axis = node.attr<int64_t>("axis");
  if (split && split.is_constant() && split.rank() == 1 && split.read().count() > 0) {
    const auto count = static_cast<int>(split.read().count());
    const Values parts =
        node.call_all("split", {whole, split}, {{"count", count}, {"axis", axis}}, count);
    node.set_output(0, ListedItems{.dtype = node.dtype(), .values = parts});
    return;
  }

  node.set_output(
      0, SplitItems{.whole = whole,
                    .lengths = node.call("onnx.part_lengths", {whole, split}, {{"axis", axis}}),
                    .axis = axis,
                    .keeps_axis = split || node.attr<bool>("keepdims")});
}

void import_concat_from_sequence(const ImportNode& node) {
  const Argument axis("axis", node.attr<int64_t>("axis"));
  const bool stacks = node.attr<bool>("new_axis");
  const auto* list = std::get_if<ListedItems>(node.sequence(0));
  if (list != nullptr && !list->values.empty()) {
    node.emit(stacks ? "stack" : "concat", list->values, {axis});
    return;
  }

  const PackedItems items = packed(node.builder(), *node.sequence(0));
  node.emit("onnx.join_parts", {items.elements, items.shapes}, {axis, {"new_axis", stacks}});
}

}  // namespace

DType item_dtype(const Sequence& sequence) {
  if (const auto* list = std::get_if<ListedItems>(&sequence)) {
    return list->dtype;
  }
  const auto* split = std::get_if<SplitItems>(&sequence);
  return (split != nullptr ? split->whole : std::get<PackedItems>(sequence).elements).dtype();
}

PackedItems packed(const Builder& builder, const Sequence& sequence) {
  if (const auto* list = std::get_if<ListedItems>(&sequence)) {
    return packed_list(builder, *list);
  }
  if (const auto* split = std::get_if<SplitItems>(&sequence)) {
    const Values results =
        builder.add({.op = "onnx.pack_parts",
                     .inputs = {split->whole, split->lengths},
                     .arguments = {{"axis", split->axis}, {"new_axis", !split->keeps_axis}},
                     .output_count = 2});
    return {.elements = results[0], .shapes = results[1]};
  }
  return std::get<PackedItems>(sequence);
}

TENON_REGISTER(plugin) {
  Importers::of(plugin)
      .add("ConcatFromSequence", import_concat_from_sequence)
      .add("SequenceAt", import_sequence_at)
      .add("SequenceConstruct", import_sequence_construct)
      .add("SequenceEmpty", import_sequence_empty)
      .add("SequenceErase", import_sequence_erase)
      .add("SequenceInsert", import_sequence_insert)
      .add("SequenceLength", import_sequence_length)
      .add("SequenceMap", &ImportNode::expand_function_body)
      .add("SplitToSequence", import_split_to_sequence);
}

}  // namespace tenon::onnx_format
