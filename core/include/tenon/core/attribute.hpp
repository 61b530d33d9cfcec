#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <tenon/core/shape.hpp>
#include <tenon/core/tensor.hpp>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace tenon {

class Graph;

/// The type of an attribute.
enum class AttributeKind : TenonAttributeKind {
  absent = TENON_ATTRIBUTE_ABSENT,
  boolean = TENON_ATTRIBUTE_BOOL,
  integer = TENON_ATTRIBUTE_INT,
  real = TENON_ATTRIBUTE_FLOAT,
  string = TENON_ATTRIBUTE_STRING,
  dtype = TENON_ATTRIBUTE_DTYPE,
  integers = TENON_ATTRIBUTE_INTS,
  reals = TENON_ATTRIBUTE_FLOATS,
  sizes = TENON_ATTRIBUTE_SIZES,
  tensor = TENON_ATTRIBUTE_TENSOR,
  graph = TENON_ATTRIBUTE_GRAPH,
};

/// "bool", "int", "float", "string", "dtype", "ints", "floats", "sizes", "tensor" or "graph".
std::string_view name_of(AttributeKind kind);

/// A named constant for a call: `{"axis", 0}`, `{"axes", {0, 1}}` or `{"mode", "edge"}`. Numbers
/// and tensors may also stand for an input of that name.
class Attribute {
 public:
  /// One alternative for each AttributeKind, in its order.
  using Value =
      std::variant<std::monostate, bool, int64_t, double, std::string, DType, std::vector<int64_t>,
                   std::vector<double>, PartialShape, Tensor, std::shared_ptr<const Graph>>;

  template <typename Number>
    requires std::is_arithmetic_v<Number>
  Attribute(std::string name, Number number) : Attribute(of(std::move(name), widened(number))) {}

  Attribute(std::string name, const char* text);
  Attribute(std::string name, std::string text);
  Attribute(std::string name, DType dtype);
  Attribute(std::string name, std::initializer_list<int64_t> integers);
  Attribute(std::string name, std::vector<int64_t> integers);
  Attribute(std::string name, std::vector<double> reals);
  Attribute(std::string name, const Shape& shape);
  Attribute(std::string name, PartialShape sizes);
  Attribute(std::string name, Tensor tensor);
  Attribute(std::string name, const Graph& graph);

  [[nodiscard]] static Attribute of(std::string name, Value value);

  Attribute(const Attribute& other);
  Attribute(Attribute&& other) noexcept;
  Attribute& operator=(const Attribute& other);
  Attribute& operator=(Attribute&& other) noexcept;
  ~Attribute();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const Value& value() const { return value_; }
  [[nodiscard]] AttributeKind kind() const { return static_cast<AttributeKind>(value_.index()); }

 private:
  Attribute();

  template <typename Number>
  static auto widened(Number number) {
    using Wide = std::conditional_t<std::is_floating_point_v<Number>, double, int64_t>;
    return static_cast<std::conditional_t<std::is_same_v<Number, bool>, bool, Wide>>(number);
  }

  std::string name_;
  Value value_;
};

using Attributes = std::vector<Attribute>;

/// The value alone, as an example in a schema would spell it.
std::string to_string(const Attribute& attribute);

}  // namespace tenon
