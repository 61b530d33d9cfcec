#include "opctl/check/case.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <tenon/sdk/tensor_view.hpp>
#include <utility>

#include "generate/schema_text.hpp"

namespace tenon::opctl::check {
namespace {

/// Nested lists of the elements from `next` on, which it advances.
std::string nested_text(const Operand& operand, std::span<const int64_t> shape, size_t& next) {
  if (shape.empty()) {
    return number_text(operand.dtype, operand.elements[next++]);
  }

  std::string text = "[";
  for (int64_t index = 0; index < shape.front(); ++index) {
    text += index == 0 ? "" : ", ";
    text += nested_text(operand, shape.subspan(1), next);
  }
  return text + "]";
}

/// `is_attribute` leaves out the dtype of numbers, which the schema tells.
std::string operand_text(const Operand& operand, bool is_attribute) {
  const int64_t count = operand.count();
  const int64_t listed = std::min(count, std::ssize(operand.elements));
  const bool is_literal = count == 0 ? operand.rank() == 1 : listed == count;

  size_t next = 0;
  std::string text = nested_text(operand, is_literal ? operand.shape : std::vector{listed}, next);

  const DTypeSet implied =
      count == 0 ? DType::float32 : DType::float32 | DType::int64 | DType::boolean;
  if (!is_attribute && !implied.contains(operand.dtype)) {
    text = fmt::format("{}({})", name_of(operand.dtype), text);
  }
  if (!is_literal) {
    text = fmt::format("resize({}, {})", text, to_string(Shape(operand.shape)));
  }
  if (operand.layout != Layout::dense) {
    text = fmt::format("{}({})", kLayoutNames.at(static_cast<size_t>(operand.layout)), text);
  }
  return text;
}

bool has_extreme_element(const Operand& operand) {
  constexpr Number kHuge = 1e4;
  return std::ranges::any_of(operand.elements,
                             [](Number element) { return std::abs(element) > kHuge; });
}

}  // namespace

Operand Operand::scalar(DType dtype, Number number) { return {dtype, {}, {number}}; }

Operand Operand::list(DType dtype, std::vector<Number> numbers) {
  return {dtype, {std::ssize(numbers)}, std::move(numbers)};
}

int64_t Operand::count() const { return sdk::product(shape); }

void Case::set(const Setting& setting) {
  const auto old = std::ranges::find(settings, setting.name, &Setting::name);
  if (old == settings.end()) {
    settings.push_back(setting);
  } else {
    *old = setting;
  }
}

int64_t Case::count() const {
  int64_t total = 0;
  for (const Operand& input : inputs) {
    total += input ? input.count() : 0;
  }
  return total;
}

bool Case::is_extreme() const {
  return std::ranges::any_of(inputs, has_extreme_element) ||
         std::ranges::any_of(settings, has_extreme_element, &Setting::numbers);
}

const Slot& slot_of(const Schema& schema, size_t input) {
  return schema.inputs.at(std::min(input, schema.inputs.size() - 1));
}

size_t fixed_input_count(const Schema& schema) {
  return std::ranges::count(schema.inputs, false, &Slot::variadic);
}

std::vector<size_t> data_inputs(const Schema& schema, const Case& call) {
  std::vector<size_t> indices;
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    if (call.inputs[index] && !slot_of(schema, index).contents) {
      indices.push_back(index);
    }
  }
  return indices;
}

std::string input_name(const Schema& schema, size_t input) {
  const Slot& slot = slot_of(schema, input);
  return slot.variadic ? fmt::format("{}[{}]", slot.name, input - fixed_input_count(schema))
                       : slot.name;
}

std::string text_of(const Operand& operand) {
  return operand ? operand_text(operand, false) : "none";
}

std::string text_of(const Case& call) {
  std::vector<std::string> arguments;
  arguments.reserve(call.inputs.size() + call.settings.size() + 1);
  for (const Operand& input : call.inputs) {
    arguments.push_back(text_of(input));
  }
  while (!arguments.empty() && arguments.back() == "none") {
    arguments.pop_back();
  }

  for (const Setting& setting : call.settings) {
    arguments.push_back(setting.name + "=" +
                        (setting.numbers ? operand_text(setting.numbers, true) : setting.text));
  }
  if (call.output_count) {
    arguments.push_back(fmt::format("-> {}", *call.output_count));
  }
  return joined(arguments);
}

}  // namespace tenon::opctl::check
