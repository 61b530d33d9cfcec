#include "opctl/check/attributes.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "generate/schema_text.hpp"
#include "opctl/check/arrays.hpp"
#include "opctl/check/parser.hpp"
#include "opctl/check/syntax.hpp"

namespace tenon::opctl::check {
namespace {

/// Reads `graph(a, int64 i) { add(a, 1.), i }`.
class GraphReader {
 public:
  explicit GraphReader(const Runtime& runtime) : runtime_(runtime), builder_(runtime) {}

  Graph read(std::string_view text) {
    const size_t brace = text.find('{');
    const std::optional<Phrase> head = as_call(trimmed(text.substr(0, brace)));
    if (!head || head->word != "graph" || brace == std::string_view::npos || !text.ends_with('}')) {
      throw_unreadable(text, "a graph is written as graph(a, b) { add(a, b) }");
    }

    for (const std::string_view parameter : split_at_commas(head->rest)) {
      const size_t space = parameter.find(' ');
      const bool has_dtype = space != std::string_view::npos;
      const std::string name(has_dtype ? trimmed(parameter.substr(space)) : parameter);
      const DType dtype = has_dtype ? parse_dtype(parameter.substr(0, space)) : DType::float32;
      parameters_.add(name, builder_.input(name, dtype));
    }

    int index = 0;
    for (const std::string_view result :
         split_at_commas(text.substr(brace + 1, text.size() - brace - 2))) {
      builder_.output("result" + std::to_string(index++), value_of(result));
    }
    return builder_.finish();
  }

 private:
  Tensor value_of(std::string_view text) {
    if (const Tensor* parameter = parameters_.find(text)) {
      return *parameter;
    }
    const std::optional<Phrase> call = as_call(text);
    if (const auto op = call ? runtime_.find_op(call->word) : std::nullopt) {
      return result_of(*op, call->rest);
    }
    return constant(parse_operand(text));
  }

  Tensor constant(const Operand& operand) {
    return operand ? builder_.constant(Array::of(operand).tensor(runtime_)) : Tensor();
  }

  Tensor result_of(const Operator& op, std::string_view arguments) {
    std::vector<Tensor> inputs;
    std::vector<std::string> named;
    for (const std::string_view argument : split_at_commas(arguments)) {
      if (as_assignment(argument)) {
        named.emplace_back(argument);
      } else {
        inputs.push_back(value_of(argument));
      }
    }

    const Case rest = parse_case(op.schema(), joined(named));
    for (size_t index = inputs.size(); index < rest.inputs.size(); ++index) {
      inputs.push_back(constant(rest.inputs[index]));
    }
    return builder_.add(op, inputs, attributes_of(runtime_, op.schema(), rest)).at(0);
  }

  Runtime runtime_;
  GraphBuilder builder_;
  NamedTensors parameters_;
};

std::string unquoted(std::string_view text) {
  if (text.size() < 2 || !text.starts_with('\'') || !text.ends_with('\'')) {
    throw_unreadable(text, "text goes in single quotes");
  }
  return std::string(text.substr(1, text.size() - 2));
}

Attribute attribute_of(const Runtime& runtime, AttributeKind kind, const Setting& setting) {
  const std::vector<Number>& numbers = setting.numbers.elements;
  switch (kind) {
    case AttributeKind::boolean:
      return {setting.name, numbers.at(0) != 0};
    case AttributeKind::integer:
      return {setting.name, static_cast<int64_t>(numbers.at(0))};
    case AttributeKind::real:
      return {setting.name, static_cast<double>(numbers.at(0))};
    case AttributeKind::integers:
      return {setting.name, std::vector<int64_t>(numbers.begin(), numbers.end())};
    case AttributeKind::reals:
      return {setting.name, std::vector<double>(numbers.begin(), numbers.end())};
    case AttributeKind::dtype:
      return {setting.name, parse_dtype(setting.text)};
    case AttributeKind::sizes:
      return {setting.name, PartialShape::parse(setting.text)};
    case AttributeKind::tensor:
      return {setting.name, Array::of(parse_operand(setting.text)).tensor(runtime)};
    case AttributeKind::graph:
      return {setting.name, GraphReader(runtime).read(setting.text)};
    default:
      return {setting.name, unquoted(setting.text)};
  }
}

}  // namespace

Attributes attributes_of(const Runtime& runtime, const Schema& schema, const Case& call) {
  Attributes attributes;
  for (const Setting& setting : call.settings) {
    const auto attribute =
        std::ranges::find(schema.attributes, setting.name, &AttributeSchema::name);
    attributes.push_back(attribute_of(runtime, attribute->kind, setting));
  }
  return attributes;
}

}  // namespace tenon::opctl::check
