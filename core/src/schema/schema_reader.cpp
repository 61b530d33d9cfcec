#include "schema/schema_reader.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/read_struct.hpp"
#include "base/strings.hpp"
#include "schema/attribute_converter.hpp"

namespace tenon::detail {
namespace {

void demand(bool rule_holds, std::string_view breach) {
  if (!rule_holds) {
    blame_plugin("{}", breach);
  }
}

// Names become identifiers in typed wrappers and in generated kernels.
bool is_identifier(std::string_view name) {
  const auto in_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, in_word);
}

bool is_operator_name(const std::string& name) {
  const std::vector<std::string> parts = split(name, '.');
  return !parts.empty() && join(parts, ".") == name && std::ranges::all_of(parts, is_identifier);
}

Slot read_slot(const TenonSlotDef& slot) {
  demand(slot.kind == TENON_KIND_TENSOR, "a slot takes a kind of value that this Tenon lacks");
  return {.name = text_or_empty(slot.name),
          .dtypes = DTypeSet::from_bits(slot.dtypes & sdk::kAllDTypes.bits),
          .optional = (slot.flags & TENON_SLOT_OPTIONAL) != 0,
          .variadic = (slot.flags & TENON_SLOT_VARIADIC) != 0,
          .contents = (slot.flags & TENON_SLOT_CONTENTS) != 0,
          .shape_only = (slot.flags & TENON_SLOT_SHAPE_ONLY) != 0,
          .key = (slot.flags & TENON_SLOT_KEY) != 0,
          .saved = (slot.flags & TENON_SLOT_SAVED) != 0,
          .revision = slot.revision,
          .reuses = text_or_empty(slot.reuses)};
}

AttributeSchema read_attribute(const TenonAttributeDef& definition) {
  demand(definition.kind > TENON_ATTRIBUTE_ABSENT && definition.kind <= TENON_ATTRIBUTE_GRAPH,
         "an attribute is of a kind that this Tenon lacks");
  AttributeSchema attribute;
  attribute.name = text_or_empty(definition.name);
  attribute.kind = static_cast<AttributeKind>(definition.kind);
  attribute.required = definition.default_value == nullptr;
  attribute.choices = split(text_or_empty(definition.choices), '|');
  attribute.revision = definition.revision;
  if (definition.has_range != 0) {
    attribute.range = {.minimum = definition.minimum, .maximum = definition.maximum};
  }
  if (attribute.required) {
    return attribute;
  }

  TenonAttribute value = read_struct(definition.default_value);
  value.name = attribute.name.c_str();
  if (value.kind != TENON_ATTRIBUTE_ABSENT) {
    demand(value.kind < TENON_ATTRIBUTE_TENSOR, "a tensor or graph cannot be a default");
    attribute.default_value = copy_plain_attribute(AttributeConverter().convert(attribute, value));
  }
  return attribute;
}

template <typename Definition, typename Read>
auto read_all(const Definition* const* definitions, int count, const Read& read) {
  demand(count == 0 || (count > 0 && definitions != nullptr), "a list in its schema is null");
  std::vector<decltype(read(**definitions))> items;
  items.reserve(count);
  for (int index = 0; index < count; ++index) {
    items.push_back(read(read_struct(definitions[index])));
  }
  return items;
}

void check_names(const Schema& schema) {
  std::vector<std::string> arguments = names_of(schema.inputs);
  std::ranges::copy(names_of(schema.attributes), std::back_inserter(arguments));
  for (const std::vector<std::string>& names : {arguments, names_of(schema.outputs)}) {
    std::set<std::string> seen;
    for (const std::string& name : names) {
      demand(is_identifier(name), quote(name) + " is not a valid name");
      demand(seen.insert(name).second, "it uses the name " + quote(name) + " twice");
    }
  }
}

void check_slots(const Schema& schema) {
  demand(!schema.outputs.empty(), "it has no output");
  demand(!schema.outputs[0].optional, "its first output is optional");
  for (const std::vector<Slot>* slots : {&schema.inputs, &schema.outputs}) {
    for (const Slot& slot : *slots) {
      demand(!slot.variadic || &slot == &slots->back(),
             quote(slot.name) + " is variadic, but not last");
      demand(slot.revision == 0 || slot.optional, quote(slot.name) + " is new, but not optional");
    }
  }
  demand(std::ranges::is_sorted(schema.outputs, {}, &Slot::optional),
         "a required output follows an optional one");

  for (const Slot& input : schema.inputs) {
    demand(input.dtypes != DTypeSet(), "input " + quote(input.name) + " takes no dtype");
  }
  for (const Slot& output : schema.outputs) {
    demand(
        output.reuses.empty() || std::ranges::count(schema.inputs, output.reuses, &Slot::name) > 0,
        "an output reuses " + quote(output.reuses) + ", which is no input");
  }
  for (const AttributeSchema& attribute : schema.attributes) {
    demand(attribute.revision == 0 || !attribute.required,
           quote(attribute.name) + " is new, but not optional");
  }
}

void check_roles(const Schema& schema, const TenonOperatorDef& definition) {
  const auto is_plain = [](const Slot& slot) {
    return !slot.optional && !slot.variadic && !slot.contents && !slot.shape_only;
  };
  const bool has_one_output = schema.outputs.size() == 1 && is_plain(schema.outputs[0]);
  const bool reads_first_input = !schema.inputs.empty() && is_plain(schema.inputs[0]);

  demand(!schema.outputs.back().variadic || definition.count_outputs != nullptr,
         "it has a variadic output, but no hook to count it");
  demand(!schema.has_view || reads_first_input, "a view needs a first input that is plain data");
  demand(!schema.elementwise ||
             (has_one_output && reads_first_input && std::ranges::all_of(schema.inputs, is_plain)),
         "an elementwise operator needs one output, and inputs that are all required data");
  demand((definition.flags & TENON_OPERATOR_CONVERTS) == 0 ||
             (has_one_output && schema.inputs.size() == 1 && schema.attributes.size() == 1 &&
              schema.attributes[0].kind == AttributeKind::dtype),
         "an operator that converts needs one input, one output and one dtype attribute");

  const auto has_attribute = [&](std::string_view name, AttributeKind kind) {
    const auto found = std::ranges::find(schema.attributes, name, &AttributeSchema::name);
    return found != schema.attributes.end() && found->kind == kind &&
           (found->required || found->default_value);
  };
  demand((definition.flags & TENON_OPERATOR_REDUCES) == 0 ||
             (has_one_output && reads_first_input && schema.inputs.size() > 1 &&
              schema.inputs[1].contents && has_attribute("keepdims", AttributeKind::boolean)),
         "an operator that reduces needs data, then axes, one output and a bool 'keepdims'");
  demand((definition.flags & (TENON_OPERATOR_ALONG_AXIS | TENON_OPERATOR_JOINS)) == 0 ||
             (has_one_output && has_attribute("axis", AttributeKind::integer)),
         "an operator that works along an axis needs one output and an int 'axis'");
  demand(!schema.joins || std::ranges::none_of(schema.inputs,
                                               [](const Slot& slot) {
                                                 return slot.optional || slot.contents ||
                                                        slot.shape_only;
                                               }),
         "an operator that joins needs inputs that are all required data");
}

Schema read_checked(const PluginInfo& plugin, const TenonOperatorDef& definition) {
  demand(is_operator_name(text_or_empty(definition.name)), "its name is not valid");
  demand(definition.version >= 1, "its version is below 1");
  demand(definition.infer_shapes != nullptr, "it has no shape hook");
  demand(definition.infer_dtypes != nullptr, "it has no dtype hook");

  Schema schema{
      .name = definition.name,
      .version = definition.version,
      .plugin = plugin.name,
      .plugin_version = plugin.version,
      .doc = text_or_empty(definition.doc),
      .example_arguments = text_or_empty(definition.example_arguments),
      .example_results = text_or_empty(definition.example_results),
      .symbol = text_or_empty(definition.symbol),
      .inputs = read_all(definition.inputs, definition.input_count, read_slot),
      .outputs = read_all(definition.outputs, definition.output_count, read_slot),
      .attributes = read_all(definition.attributes, definition.attribute_count, read_attribute),
      .elementwise = (definition.flags & TENON_OPERATOR_ELEMENTWISE) != 0,
      .data_dependent = (definition.flags & TENON_OPERATOR_DATA_DEPENDENT) != 0,
      .side_effects = (definition.flags & TENON_OPERATOR_SIDE_EFFECTS) != 0,
      .on_host = (definition.flags & TENON_OPERATOR_ON_HOST) != 0,
      .joins = (definition.flags & TENON_OPERATOR_JOINS) != 0,
      .has_view = definition.view != nullptr,
      .has_decomposition = definition.decompose != nullptr,
      .has_gradient = definition.gradient != nullptr,
      .internal = (definition.flags & TENON_OPERATOR_INTERNAL) != 0};
  check_names(schema);
  check_slots(schema);
  check_roles(schema, definition);
  return schema;
}

}  // namespace

Schema read_schema(const PluginInfo& plugin, const TenonOperatorDef& definition) {
  try {
    return read_checked(plugin, definition);
  } catch (const Error& error) {
    blame_plugin("operator {} is invalid: {}", quote(text_or_empty(definition.name)), error.what());
  }
}

}  // namespace tenon::detail
