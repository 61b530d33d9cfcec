#include "generate/cpp_names.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <vector>

#include "generate/schema_text.hpp"

namespace tenon::generate {
namespace {

/// Keywords, common macros, and the names that a wrapper itself uses.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class compl concept const consteval constexpr constinit const_cast continue co_await"
    " co_return co_yield decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " return short signed sizeof static static_assert static_cast struct switch template this"
    " thread_local throw true try typedef typeid typename union unsigned using virtual void"
    " volatile wchar_t while xor xor_eq assert errno linux unix stdin stdout stderr"
    " DType Device Graph Integers Tensor device options ";

bool is_alphanumeric(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

std::string literal(int64_t number) {
  return number == INT64_MIN ? "INT64_MIN" : std::to_string(number);
}

std::string literal(double number) {
  if (std::isnan(number)) {
    return "std::numeric_limits<double>::quiet_NaN()";
  }
  if (std::isinf(number)) {
    return fmt::format("{}std::numeric_limits<double>::infinity()", number < 0 ? "-" : "");
  }
  const std::string text = fmt::to_string(number);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

template <typename Number>
std::string literal(const std::vector<Number>& numbers) {
  std::vector<std::string> items;
  items.reserve(numbers.size());
  for (const Number number : numbers) {
    items.push_back(literal(number));
  }
  return "{" + joined(items) + "}";
}

/// Nothing for sizes, tensors and graphs, whose defaults the core fills in.
std::optional<std::string> literal(const Attribute& attribute) {
  const auto spell = []<typename T>(const T& value) -> std::optional<std::string> {
    if constexpr (std::is_same_v<T, bool>) {
      return value ? "true" : "false";
    } else if constexpr (std::is_same_v<T, std::string>) {
      return string_literal(value);
    } else if constexpr (std::is_same_v<T, DType>) {
      return fmt::format("DType::{}", value == DType::boolean ? "boolean" : name_of(value));
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::vector<int64_t>> ||
                         std::is_same_v<T, std::vector<double>>) {
      return literal(value);
    } else {
      return std::nullopt;
    }
  };
  return std::visit(spell, attribute.value());
}

std::string type_of(AttributeKind kind) {
  switch (kind) {
    case AttributeKind::boolean:
      return "bool";
    case AttributeKind::integer:
      return "int64_t";
    case AttributeKind::real:
      return "double";
    case AttributeKind::string:
      return "std::string";
    case AttributeKind::dtype:
      return "DType";
    case AttributeKind::reals:
      return "std::vector<double>";
    case AttributeKind::tensor:
      return "Tensor";
    case AttributeKind::graph:
      return "Graph";
    default:
      return "std::vector<int64_t>";
  }
}

}  // namespace

std::string identifier(std::string_view name) {
  std::string text = std::isdigit(static_cast<unsigned char>(name.at(0))) != 0 ? "_" : "";
  for (const char letter : name) {
    text += is_alphanumeric(letter) ? letter : '_';
  }
  return kReserved.find(" " + text + " ") == std::string_view::npos ? text : text + "_";
}

std::string type_name(std::string_view name) {
  std::string text;
  bool starts_word = true;
  for (const char letter : name) {
    if (is_alphanumeric(letter)) {
      text += starts_word ? static_cast<char>(std::toupper(letter)) : letter;
    }
    starts_word = !is_alphanumeric(letter);
  }
  return text;
}

std::string string_literal(std::string_view text) {
  std::string quoted = "\"";
  for (const unsigned char byte : text) {
    const bool is_plain = std::isprint(byte) != 0 && byte != '"' && byte != '\\';
    quoted += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return quoted + '"';
}

std::string Variable::parameter() const {
  const bool is_small = type == "bool" || type == "int64_t" || type == "double" || type == "DType";
  return is_small ? fmt::format("{} {}", type, name) : fmt::format("const {}& {}", type, name);
}

Variable variable_for(const Slot& input) {
  const std::string name = identifier(input.name);
  if (input.variadic) {
    return {name, "std::vector<Tensor>"};
  }
  if (input.contents && input.dtypes.contains(DType::int64) &&
      !input.dtypes.contains(DType::boolean)) {
    return {name, "Integers", "Integers::absent()"};
  }
  return {name, "Tensor"};
}

Variable variable_for(const AttributeSchema& attribute) {
  const std::string name = identifier(attribute.name);
  const std::string type = type_of(attribute.kind);
  if (attribute.required) {
    return {name, type};
  }
  if (const auto value =
          has_default(attribute) ? literal(*attribute.default_value) : std::nullopt) {
    return {name, type, *value};
  }

  if (type.starts_with("std::vector")) {
    const std::string list = "OptionalList" + type.substr(type.find('<'));
    return {name, list, "std::nullopt"};
  }
  return {name, "std::optional<" + type + ">"};
}

}  // namespace tenon::generate
