#include "generate/wrappers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <tenon/core/text.hpp>

#include "generate/cpp_names.hpp"
#include "generate/schema_text.hpp"

namespace tenon::generate {
namespace {

constexpr std::string_view kHeaderStart =
    R"(// Written by tenon-generate from a plugin's schemas. Do not edit.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <tenon/core/runtime.hpp>
#include <tenon/core/typed_call.hpp>
#include <type_traits>
#include <utility>
#include <vector>
)";

constexpr std::string_view kOptionalList = R"(
#ifndef TENON_OPS_OPTIONAL_LIST
#define TENON_OPS_OPTIONAL_LIST
namespace tenon::ops {

/// A list that may be left out. Unlike std::optional it takes `{1, 0}`, and `{}` is the empty list.
template <typename T>
struct OptionalList {
  OptionalList() : items(std::in_place) {}
  OptionalList(std::initializer_list<T> list) : items(list) {}
  OptionalList(std::vector<T> list) : items(std::move(list)) {}
  OptionalList(std::nullopt_t) {}

  std::optional<std::vector<T>> items;
};

}  // namespace tenon::ops
#endif
)";

constexpr std::string_view kUnaryOverload = R"(
[[nodiscard]] inline Tensor operator{0}(const Tensor& x) {{ return {1}(x); }}
)";

constexpr std::string_view kBinaryOverloads = R"(
[[nodiscard]] inline Tensor operator{0}(const Tensor& x, const Tensor& y) {{ return {1}(x, y); }}

template <typename Number>
  requires std::is_arithmetic_v<Number>
[[nodiscard]] Tensor operator{0}(const Tensor& x, Number y) {{
  return {1}(x, typed::scalar_beside(x, y));
}}

template <typename Number>
  requires std::is_arithmetic_v<Number>
[[nodiscard]] Tensor operator{0}(Number x, const Tensor& y) {{
  return {1}(typed::scalar_beside(y, x), y);
}}
)";

// `!`, `&&` and `||` are left out: on a Tensor they ask whether it is present.
constexpr std::string_view kUnarySymbols = " + - ~ ";
constexpr std::string_view kBinarySymbols = " + - * / % & | ^ << >> == != < <= > >= ";

std::string comment(const std::string& text) {
  const std::string line = printable(text);
  return "/// " + line + (line.ends_with('\\') ? "." : "") + "\n";
}

/// Writes the declarations for one operator. Its local variables start with an underscore, so that
/// no parameter hides them.
class Wrapper {
 public:
  /// The highest version of an operator has its plain name, and the others end in "_v1" and so on.
  Wrapper(const Schema& schema, bool is_latest) : schema_(schema), is_latest_(is_latest) {
    std::string_view rest = schema.name;
    for (size_t dot = rest.find('.'); dot != std::string_view::npos; dot = rest.find('.')) {
      scope_ += "::" + identifier(rest.substr(0, dot));
      rest.remove_prefix(dot + 1);
    }
    name_ = is_latest ? std::string(rest) : fmt::format("{}_v{}", rest, schema.version);

    for (const Slot& input : schema.inputs) {
      (input.optional ? options_ : positional_).push_back(variable_for(input));
    }
    for (const AttributeSchema& attribute : schema.attributes) {
      (attribute.required ? positional_ : options_).push_back(variable_for(attribute));
    }
  }

  [[nodiscard]] std::string text() const {
    const size_t total = schema_.outputs.size();
    const size_t required = total - std::ranges::count(schema_.outputs, true, &Slot::optional);
    const bool has_optional_outputs = required < total && !has_variadic_output();

    std::string text = fmt::format("\nnamespace tenon::{} {{\n", scope_) + options_struct();
    text += function(name_, has_optional_outputs ? required : total);
    if (has_optional_outputs) {
      text += function(name_ + "_all", total);
    }
    return text + fmt::format("\n}}  // namespace tenon::{}\n", scope_) + overloads();
  }

 private:
  [[nodiscard]] bool has_variadic_output() const {
    return !schema_.outputs.empty() && schema_.outputs.back().variadic;
  }

  [[nodiscard]] std::string options_struct() const {
    if (options_.empty()) {
      return "";
    }

    std::string text =
        fmt::format("\n/// What a call of `{}` may leave out.\nstruct {}Options {{\n",
                    identifier(name_), type_name(name_));
    for (const Variable& option : options_) {
      text += fmt::format("  {} {} = {};\n", option.type, option.name,
                          option.initializer.empty() ? "{}" : option.initializer);
    }
    return text + "};\n";
  }

  /// An expression for the device of a required tensor, or nothing if the caller must give one.
  [[nodiscard]] std::string implied_device() const {
    if (std::ranges::all_of(schema_.inputs, &Slot::contents)) {
      return "";
    }
    for (const Slot& input : schema_.inputs) {
      const Variable variable = variable_for(input);
      if (!input.optional && variable.type != "Integers") {
        return input.variadic ? "typed::device_of(" + variable.name + ")"
                              : variable.name + ".device()";
      }
    }
    return "";
  }

  [[nodiscard]] std::string parameters() const {
    std::vector<std::string> list;
    if (implied_device().empty()) {
      list.emplace_back("const Device& device");
    }
    for (const Variable& variable : positional_) {
      list.push_back(variable.parameter());
    }
    if (!options_.empty()) {
      list.push_back(fmt::format("const {}Options& options = {{}}", type_name(name_)));
    }
    return joined(list);
  }

  /// Statements that define `_inputs`.
  [[nodiscard]] std::string input_statements() const {
    const std::string device = implied_device().empty() ? "device" : implied_device();
    std::string text;
    std::string rest;
    std::vector<std::string> addresses;
    for (const Slot& input : schema_.inputs) {
      const Variable variable = variable_for(input);
      const std::string value = (input.optional ? "options." : "") + variable.name;
      if (input.variadic) {
        rest = value;
      } else if (variable.type == "Integers") {
        text += fmt::format("  const Tensor _input{} = {}.tensor({});\n", addresses.size(), value,
                            device);
        addresses.push_back(fmt::format("&_input{}", addresses.size()));
      } else {
        addresses.push_back("&" + value);
      }
    }

    if (!rest.empty()) {
      return text + fmt::format("  const auto _inputs = typed::inputs_of({{{}}}, {});\n",
                                joined(addresses), rest);
    }
    return text + fmt::format("  const std::array<const Tensor*, {}> _inputs = {{{}}};\n",
                              addresses.size(), joined(addresses));
  }

  /// A statement that defines `_attributes`.
  [[nodiscard]] std::string attribute_statement() const {
    std::string items;
    for (const AttributeSchema& attribute : schema_.attributes) {
      const Variable variable = variable_for(attribute);
      items += fmt::format("\n      typed::attribute({}, {}{}{}),", string_literal(attribute.name),
                           attribute.required ? "" : "options.", variable.name,
                           variable.type.starts_with("OptionalList") ? ".items" : "");
    }
    return items.empty() ? "" : "  const std::array _attributes = {" + items + "\n  };\n";
  }

  [[nodiscard]] std::string result_struct(const std::string& type, size_t output_count) const {
    std::string text = "\nstruct " + type + " {\n";
    for (size_t output = 0; output < output_count; ++output) {
      text += "  Tensor " + identifier(schema_.outputs[output].name) + ";\n";
    }
    return text + "};\n";
  }

  /// Statements that make the call and return its outputs.
  [[nodiscard]] std::string call_statements(size_t output_count) const {
    const std::string arguments =
        fmt::format("_op, {}, _inputs, {}", implied_device().empty() ? "&device" : "nullptr",
                    schema_.attributes.empty() ? "{}" : "_attributes");
    if (has_variadic_output()) {
      return fmt::format("  return typed::call_variadic({});\n", arguments);
    }
    if (output_count == 1) {
      return fmt::format(
          "  Tensor _output;\n  typed::call({}, {{&_output, 1}});\n  return _output;\n", arguments);
    }

    std::vector<std::string> members;
    members.reserve(output_count);
    for (size_t output = 0; output < output_count; ++output) {
      members.push_back(fmt::format("std::move(_outputs[{}])", output));
    }
    return fmt::format("  std::array<Tensor, {}> _outputs;\n  typed::call({}, _outputs);\n",
                       output_count, arguments) +
           (members.empty() ? "" : "  return {" + joined(members) + "};\n");
  }

  [[nodiscard]] std::string function(const std::string& name, size_t output_count) const {
    std::string text;
    std::string result = "Tensor";
    if (has_variadic_output()) {
      result = "std::vector<Tensor>";
    } else if (output_count == 0) {
      result = "void";
    } else if (output_count > 1) {
      result = type_name(name) + "Result";
      text += result_struct(result, output_count);
    }

    text += "\n" + comment(schema_.doc);
    if (!schema_.example_results.empty()) {
      text += comment("For example, " + example_text(schema_));
    }
    text += fmt::format("inline {} {}({}) {{\n", result, identifier(name), parameters());
    text +=
        fmt::format("  static constinit typed::OperatorName _op{{{}, {}, {}}};\n",
                    string_literal(schema_.name), schema_.version, string_literal(schema_.plugin));
    return text + input_statements() + attribute_statement() + call_statements(output_count) +
           "}\n";
  }

  /// They lie beside Tensor, where argument-dependent lookup finds them.
  [[nodiscard]] std::string overloads() const {
    const size_t arity = positional_.size();
    const auto is_tensor = [](const Variable& variable) { return variable.type == "Tensor"; };
    const std::string_view symbols = arity == 1 ? kUnarySymbols : arity == 2 ? kBinarySymbols : "";
    if (!is_latest_ || symbols.find(" " + schema_.symbol + " ") == std::string_view::npos ||
        !std::ranges::all_of(positional_, is_tensor) || implied_device().empty() ||
        schema_.outputs.size() != 1 || has_variadic_output()) {
      return "";
    }

    const std::string function = scope_ + "::" + identifier(name_);
    const std::string text = arity == 1 ? fmt::format(kUnaryOverload, schema_.symbol, function)
                                        : fmt::format(kBinaryOverloads, schema_.symbol, function);
    return "\nnamespace tenon {\n" + text + "\n}  // namespace tenon\n";
  }

  const Schema& schema_;
  bool is_latest_;
  std::string scope_ = "ops";
  std::string name_;
  std::vector<Variable> positional_;
  std::vector<Variable> options_;
};

}  // namespace

std::string wrapper_header(const std::vector<Schema>& schemas) {
  std::string wrappers;
  for (const Schema& schema : schemas) {
    const bool is_latest = std::ranges::none_of(schemas, [&](const Schema& other) {
      return other.name == schema.name && other.version > schema.version;
    });
    wrappers += Wrapper(schema, is_latest).text();
  }

  const bool has_optional_list = wrappers.find("OptionalList<") != std::string::npos;
  return fmt::format("{}{}{}", kHeaderStart, has_optional_list ? kOptionalList : "", wrappers);
}

}  // namespace tenon::generate
