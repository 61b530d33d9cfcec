#include "generate/schema_text.hpp"

#include <fmt/format.h>

#include <cmath>
#include <initializer_list>
#include <utility>

namespace tenon {
namespace {

std::vector<std::string> those_that_hold(
    std::initializer_list<std::pair<bool, std::string>> statements) {
  std::vector<std::string> held;
  for (const auto& [holds, statement] : statements) {
    if (holds) {
      held.push_back(statement);
    }
  }
  return held;
}

std::string slot_list(const std::vector<Slot>& slots) {
  std::vector<std::string> names;
  names.reserve(slots.size());
  for (const Slot& slot : slots) {
    names.push_back(slot.name + (slot.variadic ? "..." : "") + (slot.optional ? "?" : ""));
  }
  return joined(names);
}

std::string slot_notes(const Slot& slot) {
  return joined(those_that_hold({{slot.optional && !slot.variadic, "optional"},
                                 {slot.variadic, slot.optional ? "any number" : "one or more"},
                                 {slot.contents, "its elements decide shapes"},
                                 {slot.shape_only, "only its dtype and shape matter"},
                                 {!slot.reuses.empty(), "may reuse the memory of " + slot.reuses}}),
                "; ");
}

std::string range_text(const AttributeSchema::Range& range) {
  if (std::isinf(range.maximum)) {
    return fmt::format("at least {}", range.minimum);
  }
  return std::isinf(range.minimum) ? fmt::format("at most {}", range.maximum)
                                   : fmt::format("from {} to {}", range.minimum, range.maximum);
}

std::string attribute_notes(const AttributeSchema& attribute) {
  std::vector<std::string> notes;
  if (has_default(attribute)) {
    notes.push_back("default " + to_string(*attribute.default_value));
  } else {
    notes.emplace_back(attribute.required ? "required" : "optional");
  }
  if (attribute.range) {
    notes.push_back(range_text(*attribute.range));
  }
  if (!attribute.choices.empty()) {
    notes.push_back("one of " + joined(attribute.choices));
  }
  return joined(notes, "; ");
}

}  // namespace

std::string joined(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    text += &part == parts.data() ? "" : separator;
    text += part;
  }
  return text;
}

bool has_default(const AttributeSchema& attribute) {
  return attribute.default_value && attribute.default_value->kind() != AttributeKind::absent;
}

std::string signature(const Schema& schema) {
  std::vector<std::string> attributes;
  for (const AttributeSchema& attribute : schema.attributes) {
    if (has_default(attribute)) {
      attributes.push_back(attribute.name + "=" + to_string(*attribute.default_value));
    } else {
      attributes.push_back(attribute.name + (attribute.required ? "" : "?"));
    }
  }

  const bool has_both = !schema.inputs.empty() && !attributes.empty();
  return fmt::format("{}({}{}{}) -> {}", schema.name, slot_list(schema.inputs),
                     has_both ? "; " : "", joined(attributes), slot_list(schema.outputs));
}

std::string example_text(const Schema& schema) {
  return fmt::format("{}({}) = {}", schema.name, schema.example_arguments, schema.example_results);
}

const char* gradient_source(const Schema& schema) {
  if (schema.has_gradient) {
    return "hook";
  }
  return schema.has_decomposition ? "decomposition" : "none";
}

std::vector<std::string> traits(const Schema& schema) {
  return those_that_hold({{!schema.symbol.empty(), "symbol " + schema.symbol},
                          {schema.elementwise, "elementwise"},
                          {schema.has_view, "view"},
                          {schema.has_decomposition, "decomposition"},
                          {schema.has_gradient, "gradient"},
                          {schema.data_dependent, "data-dependent sizes"},
                          {schema.side_effects, "side effects"},
                          {schema.on_host, "runs on the host"}});
}

std::vector<ParameterText> parameter_texts(const Schema& schema) {
  std::vector<ParameterText> texts;
  texts.reserve(schema.inputs.size() + schema.attributes.size() + schema.outputs.size());
  for (const Slot& input : schema.inputs) {
    texts.push_back({"input", input.name, to_string(input.dtypes), slot_notes(input)});
  }
  for (const AttributeSchema& attribute : schema.attributes) {
    texts.push_back({"attribute", attribute.name, std::string(name_of(attribute.kind)),
                     attribute_notes(attribute)});
  }
  for (const Slot& output : schema.outputs) {
    texts.push_back({"output", output.name, "", slot_notes(output)});
  }
  return texts;
}

}  // namespace tenon
