#include "opctl/check/parser.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <string>
#include <tenon/core/text.hpp>

#include "opctl/check/syntax.hpp"

namespace tenon::opctl::check {
namespace {

Operand parse_number(std::string_view text) {
  if (text == "true" || text == "false") {
    return Operand::scalar(DType::boolean, text == "true" ? 1 : 0);
  }

  const std::string digits(text);
  char* end = nullptr;
  const Number number = std::strtold(digits.c_str(), &end);
  if (digits.empty() || *end != '\0') {
    throw_unreadable(text, "it is not a number or a tensor");
  }
  const bool is_whole = digits.find_first_not_of("+-0123456789") == std::string::npos;
  return Operand::scalar(is_whole ? DType::int64 : DType::float32, number);
}

/// Reads a number or nested lists, without asking whether the dtype holds the elements.
Operand parse_literal(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) {
    return parse_number(text);
  }

  const std::vector<std::string_view> items = split_at_commas(text.substr(1, text.size() - 2));
  if (items.empty()) {
    return Operand::list(DType::float32, {});
  }

  Operand result = parse_literal(items.front());
  for (size_t index = 1; index < items.size(); ++index) {
    const Operand item = parse_literal(items[index]);
    if (item.shape != result.shape) {
      throw_unreadable(text, "its rows differ in length");
    }
    result.dtype = sdk::promote(result.dtype, item.dtype);
    result.elements.insert(result.elements.end(), item.elements.begin(), item.elements.end());
  }
  result.shape.insert(result.shape.begin(), std::ssize(items));
  return result;
}

/// Reads a literal as `dtype`, or if that is unknown as the dtype that its elements imply.
Operand parse_literal_as(DType dtype, std::string_view text) {
  Operand operand = parse_literal(text);
  operand.dtype = dtype == DType::unknown ? operand.dtype : dtype;
  if (operand.rank() > TENON_MAX_RANK) {
    throw_unreadable(text, fmt::format("its rank is above {}", TENON_MAX_RANK));
  }
  for (const Number element : operand.elements) {
    if (!holds(operand.dtype, element)) {
      throw_unreadable(text, fmt::format("an element does not fit {}", name_of(operand.dtype)));
    }
  }
  return operand;
}

Operand parse_resize(std::string_view text, const std::vector<std::string_view>& arguments) {
  constexpr int64_t kMostElements = int64_t{1} << 26U;

  if (arguments.size() != 2) {
    throw_unreadable(text, "resize takes elements and a shape");
  }
  Operand operand = parse_operand(arguments[0]);
  const Shape shape = PartialShape::parse(arguments[1]).known();
  if (!operand || (operand.elements.empty() && shape.count() > 0)) {
    throw_unreadable(text, "there are no elements to repeat");
  }
  if (shape.count() > kMostElements) {
    throw_unreadable(text, fmt::format("it has more than {} elements", kMostElements));
  }
  operand.shape.assign(shape.begin(), shape.end());
  return operand;
}

Setting parse_setting(const AttributeSchema& attribute, std::string_view text) {
  const auto numbers = [&](DType dtype, int64_t rank) {
    Setting setting{.name = attribute.name, .numbers = parse_literal_as(dtype, text)};
    if (setting.numbers.rank() != rank) {
      throw_unreadable(text, fmt::format("'{}' takes {}", attribute.name, name_of(attribute.kind)));
    }
    return setting;
  };

  switch (attribute.kind) {
    case AttributeKind::boolean:
      return numbers(DType::boolean, 0);
    case AttributeKind::integer:
      return numbers(DType::int64, 0);
    case AttributeKind::real:
      return numbers(DType::float64, 0);
    case AttributeKind::integers:
      return numbers(DType::int64, 1);
    case AttributeKind::reals:
      return numbers(DType::float64, 1);
    default:
      return {.name = attribute.name, .text = std::string(text)};
  }
}

void set_input(const Schema& schema, Case& call, size_t index, std::string_view text) {
  Operand operand = parse_operand(text);
  if (text == "[]" && !slot_of(schema, index).dtypes.contains(operand.dtype)) {
    operand.dtype = DType::int64;
  }
  call.inputs.resize(std::max(call.inputs.size(), index + 1));
  call.inputs[index] = operand;
}

void set_named(const Schema& schema, Case& call, const Phrase& assignment) {
  std::vector<std::string> names;
  for (const AttributeSchema& attribute : schema.attributes) {
    if (attribute.name == assignment.word) {
      call.set(parse_setting(attribute, assignment.rest));
      return;
    }
    names.push_back(attribute.name);
  }
  for (size_t index = 0; index < schema.inputs.size(); ++index) {
    if (schema.inputs[index].name == assignment.word) {
      set_input(schema, call, index, assignment.rest);
      return;
    }
    names.push_back(schema.inputs[index].name);
  }
  throw_unreadable(assignment.word, fmt::format("{} has no such attribute or input{}", schema.name,
                                                did_you_mean(assignment.word, names)));
}

}  // namespace

Operand parse_operand(std::string_view text) {
  if (text == "none") {
    return {};
  }
  const std::optional<Phrase> call = as_call(text);
  if (!call) {
    return parse_literal_as(DType::unknown, text);
  }
  if (call->word == "resize") {
    return parse_resize(text, split_at_commas(call->rest));
  }

  const auto* layout = std::ranges::find(kLayoutNames, call->word);
  if (layout == kLayoutNames.end()) {
    return parse_literal_as(parse_dtype(call->word), call->rest);
  }
  Operand operand = parse_operand(call->rest);
  operand.layout = static_cast<Layout>(layout - kLayoutNames.begin());
  return operand;
}

std::vector<Operand> parse_operands(std::string_view text) {
  std::vector<Operand> operands;
  for (const std::string_view part : split_at_commas(text)) {
    operands.push_back(parse_operand(part));
  }
  return operands;
}

Case parse_case(const Schema& schema, std::string_view text) {
  Case call;
  call.inputs.resize(fixed_input_count(schema));
  const bool is_variadic = call.inputs.size() < schema.inputs.size();

  size_t position = 0;
  for (const std::string_view argument : split_at_commas(text)) {
    if (const std::optional<Phrase> assignment = as_assignment(argument)) {
      set_named(schema, call, *assignment);
    } else if (argument.starts_with("->")) {
      const Operand count = parse_literal_as(DType::int16, trimmed(argument.substr(2)));
      call.output_count = static_cast<int>(count.elements.at(0));
    } else if (position < schema.inputs.size() || is_variadic) {
      set_input(schema, call, position++, argument);
    } else {
      throw_unreadable(text, "there are more inputs than " + schema.name + " takes");
    }
  }
  return call;
}

Case parse_example(const Schema& schema) {
  Case call = parse_case(schema, schema.example_arguments);
  const size_t stated = parse_operands(schema.example_results).size();
  if (stated > 0 && stated <= schema.outputs.size() && schema.outputs[stated - 1].optional) {
    call.output_count = static_cast<int>(stated);
  }
  return call;
}

}  // namespace tenon::opctl::check
