#include <tenon/core/attribute.hpp>
#include <tenon/core/graph.hpp>

#include "base/number_format.hpp"
#include "base/raise.hpp"
#include "base/strings.hpp"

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

std::string to_string(const Attribute& attribute) {
  return std::visit([](const auto& value) { return value_text(value); }, attribute.value());
}

}  // namespace tenon
