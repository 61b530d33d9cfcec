#include <array>
#include <tenon/core/attribute.hpp>
#include <tenon/core/graph.hpp>
#include <utility>

#include "base/raise.hpp"
#include "base/strings.hpp"
#include "tensor/number_format.hpp"

namespace tenon {
namespace {

std::string value_text(std::monostate /*absent*/) { return "none"; }
std::string value_text(bool value) { return value ? "true" : "false"; }
std::string value_text(int64_t value) { return std::to_string(value); }
std::string value_text(double value) { return detail::format_scalar(value, DType::float64); }
std::string value_text(const std::string& value) { return '"' + printable(value) + '"'; }
std::string value_text(DType value) { return std::string(name_of(value)); }
std::string value_text(const PartialShape& value) { return to_string(value); }
std::string value_text(const Tensor& value) { return to_string(value); }

std::string value_text(const std::shared_ptr<const Graph>& value) {
  return "a graph of " + detail::count_of(value->node_count(), "node");
}

template <typename Number>
std::string value_text(const std::vector<Number>& numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const Number number : numbers) {
    texts.push_back(value_text(number));
  }
  return "[" + detail::join(texts, ", ") + "]";
}

}  // namespace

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

std::string to_string(const Attribute& attribute) {
  return std::visit([](const auto& value) { return value_text(value); }, attribute.value());
}

}  // namespace tenon
