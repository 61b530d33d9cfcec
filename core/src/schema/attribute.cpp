#include <array>
#include <tenon/core/attribute.hpp>
#include <tenon/core/graph.hpp>
#include <utility>

namespace tenon {

std::string_view name_of(AttributeKind kind) {
  constexpr std::array<std::string_view, 11> kNames = {"none",   "bool",   "int",  "float",
                                                       "string", "dtype",  "ints", "floats",
                                                       "sizes",  "tensor", "graph"};
  return kNames.at(static_cast<size_t>(kind));
}

Attribute::Attribute() = default;
Attribute::Attribute(const Attribute& other) = default;
Attribute::Attribute(Attribute&& other) noexcept = default;
Attribute& Attribute::operator=(const Attribute& other) = default;
Attribute& Attribute::operator=(Attribute&& other) noexcept = default;
Attribute::~Attribute() = default;

Attribute::Attribute(std::string name, const char* text)
    : Attribute(std::move(name), std::string(text)) {}

Attribute::Attribute(std::string name, std::string text)
    : name_(std::move(name)), value_(std::move(text)) {}

Attribute::Attribute(std::string name, DType dtype) : name_(std::move(name)), value_(dtype) {}

Attribute::Attribute(std::string name, std::initializer_list<int64_t> integers)
    : Attribute(std::move(name), std::vector<int64_t>(integers)) {}

Attribute::Attribute(std::string name, std::vector<int64_t> integers)
    : name_(std::move(name)), value_(std::move(integers)) {}

Attribute::Attribute(std::string name, std::vector<double> reals)
    : name_(std::move(name)), value_(std::move(reals)) {}

Attribute::Attribute(std::string name, const Shape& shape)
    : Attribute(std::move(name), std::vector<int64_t>(shape.begin(), shape.end())) {}

Attribute::Attribute(std::string name, PartialShape sizes)
    : name_(std::move(name)), value_(std::move(sizes)) {}

Attribute::Attribute(std::string name, Tensor tensor)
    : name_(std::move(name)), value_(tensor ? Value(std::move(tensor)) : Value()) {}

Attribute::Attribute(std::string name, const Graph& graph)
    : name_(std::move(name)), value_(std::make_shared<const Graph>(graph)) {}

Attribute Attribute::of(std::string name, Value value) {
  Attribute attribute;
  attribute.name_ = std::move(name);
  attribute.value_ = std::move(value);
  return attribute;
}

}  // namespace tenon
