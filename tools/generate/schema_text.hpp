/// Schemas in words, for `opctl describe`, the operator reference and the wrappers' comments.
#pragma once

#include <string>
#include <string_view>
#include <tenon/core/schema.hpp>
#include <vector>

namespace tenon {

std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

/// Whether an attribute has a value when a call leaves it out.
bool has_default(const AttributeSchema& attribute);

/// Such as "sum(x, axes?; keepdims=false) -> total".
std::string signature(const Schema& schema);

/// Such as "add(1, 2) = 3".
std::string example_text(const Schema& schema);

/// Where a gradient comes from: "hook", else the steps of a "decomposition", else "none".
const char* gradient_source(const Schema& schema);

/// What an operator declares of itself, such as "elementwise" and "gradient".
std::vector<std::string> traits(const Schema& schema);

/// An input, attribute or output.
struct ParameterText {
  std::string role;
  std::string name;
  std::string type;
  std::string notes;
};

std::vector<ParameterText> parameter_texts(const Schema& schema);

}  // namespace tenon
