#include <algorithm>
#include <cmath>

#include "opctl/check/changes.hpp"

namespace tenon::opctl::check {
namespace {

/// Numbers on both sides of the limits that axes, counts and steps have.
std::vector<Number> telling_numbers(DType dtype) {
  if (is_float(dtype)) {
    return {0, 1, -1, 0.25, 2.5, 1e30};
  }
  std::vector<Number> numbers = {0, 1, -1, 2, -2, 3, -3, 7, lowest_of(dtype), highest_of(dtype)};
  std::erase_if(numbers, [dtype](Number number) { return !holds(dtype, number); });
  return numbers;
}

/// An operand with one element or all of them replaced, and a list that is longer or shorter.
std::vector<Operand> variants_of(const Operand& operand, const std::vector<Number>& numbers) {
  constexpr size_t kMostPlaces = 8;

  std::vector<Operand> variants;
  const size_t count = operand.elements.size();
  for (const Number number : numbers) {
    for (size_t place = 0; place < std::min(count, kMostPlaces); ++place) {
      variants.emplace_back(operand).elements[place] = number;
    }
    if (count > 1) {
      variants.emplace_back(operand).elements.assign(count, number);
    }
  }

  if (operand.rank() == 1 && operand.count() == std::ssize(operand.elements)) {
    const std::vector<Number>& items = operand.elements;
    for (const Number number : {0, 1, 2}) {
      std::vector<Number> longer = items;
      longer.push_back(holds(operand.dtype, number) ? number : 0);
      variants.push_back(Operand::list(operand.dtype, longer));
    }
    if (count > 0) {
      variants.push_back(Operand::list(operand.dtype, {items.rbegin(), items.rend()}));
      variants.push_back(Operand::list(operand.dtype, {items.begin(), items.end() - 1}));
      variants.push_back(Operand::list(operand.dtype, {}));
    }
  }
  return variants;
}

/// Lists to start from, where a call gives none: one number for each axis, or for some of them.
std::vector<Operand> first_lists(DType dtype) {
  constexpr size_t kLongest = 4;

  std::vector<Operand> lists = {Operand::list(dtype, {1, 0}), Operand::list(dtype, {2, 0, 1})};
  for (size_t length = 1; length <= kLongest; ++length) {
    for (const Number number : {0, 1, 2}) {
      lists.push_back(Operand::list(dtype, std::vector<Number>(length, number)));
    }
  }
  return lists;
}

std::vector<Operand> numeric_values(const AttributeSchema& attribute, const Setting* given) {
  using Kind = AttributeKind;
  const bool is_real = attribute.kind == Kind::real || attribute.kind == Kind::reals;
  const DType whole = attribute.kind == Kind::boolean ? DType::boolean : DType::int64;
  const DType dtype = is_real ? DType::float64 : whole;

  std::vector<Number> numbers = telling_numbers(dtype);
  if (attribute.range) {
    for (const Number end : {attribute.range->minimum, attribute.range->maximum}) {
      if (std::isfinite(end) && holds(dtype, end)) {
        numbers.push_back(end);
      }
    }
  }

  if (attribute.kind != Kind::integers && attribute.kind != Kind::reals) {
    return variants_of(Operand::scalar(dtype, 0), numbers);
  }
  return given != nullptr ? variants_of(given->numbers, numbers) : first_lists(dtype);
}

std::vector<Setting> values_for(const AttributeSchema& attribute, const Setting* given) {
  std::vector<Setting> settings;
  const auto add_text = [&](std::string_view text) {
    settings.push_back({.name = attribute.name, .text = std::string(text)});
  };

  switch (attribute.kind) {
    case AttributeKind::string:
      for (const std::string& choice : attribute.choices) {
        add_text("'" + choice + "'");
      }
      if (attribute.choices.empty()) {
        add_text("''");
      }
      break;
    case AttributeKind::dtype:
      for (const DType dtype : sdk::kDTypes) {
        add_text(name_of(dtype));
      }
      break;
    case AttributeKind::sizes:
      std::ranges::for_each(std::array{"()", "(0,)", "(1,)", "(2, 3)", "(3, 0)"}, add_text);
      break;
    case AttributeKind::tensor:
      std::ranges::for_each(std::array{"1.", "[]", "[1, 2]"}, add_text);
      break;
    case AttributeKind::graph:
      break;
    default:
      for (const Operand& numbers : numeric_values(attribute, given)) {
        settings.push_back({.name = attribute.name, .numbers = numbers});
      }
  }
  return settings;
}

}  // namespace

Changes setting_changes(const Schema& schema, const Case& call) {
  Changes changes;
  for (const AttributeSchema& attribute : schema.attributes) {
    const auto given = std::ranges::find(call.settings, attribute.name, &Setting::name);
    const bool is_given = given != call.settings.end();
    if (is_given && !attribute.required) {
      const auto place = given - call.settings.begin();
      changes.push_back(
          {[place](Case& next) { next.settings.erase(next.settings.begin() + place); }});
    }
    for (const Setting& setting : values_for(attribute, is_given ? &*given : nullptr)) {
      changes.push_back({[setting](Case& next) { next.set(setting); }});
    }
  }
  return changes;
}

Changes contents_changes(const Schema& schema, const Case& call) {
  Changes changes;
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    const Operand& input = call.inputs[index];
    if (!input || !slot_of(schema, index).contents) {
      continue;
    }
    for (const Operand& variant : variants_of(input, telling_numbers(input.dtype))) {
      changes.push_back({[index, variant](Case& next) { next.inputs[index] = variant; }});
    }
  }
  return changes;
}

}  // namespace tenon::opctl::check
