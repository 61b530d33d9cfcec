/// How the names and attributes of a schema are spelt in C++.
#pragma once

#include <string>
#include <string_view>
#include <tenon/core/schema.hpp>

namespace tenon::generate {

/// A name as an identifier. One that C++ or the wrappers reserve gets a trailing underscore.
std::string identifier(std::string_view name);

/// "layer_norm" as "LayerNorm".
std::string type_name(std::string_view name);

std::string string_literal(std::string_view text);

/// A variable that holds an argument.
struct Variable {
  std::string name;
  std::string type;

  /// Its default, or nothing if the type's own is right.
  std::string initializer = {};

  /// As a parameter of a function.
  [[nodiscard]] std::string parameter() const;
};

Variable variable_for(const Slot& input);
Variable variable_for(const AttributeSchema& attribute);

}  // namespace tenon::generate
