#include "schema/attribute_converter.hpp"

#include <algorithm>

#include "base/extents.hpp"
#include "base/raise.hpp"
#include "base/strings.hpp"

namespace tenon::detail {
namespace {

std::string_view string_of(const TenonAttribute& attribute) {
  return {static_cast<const char*>(attribute.data), static_cast<size_t>(attribute.count)};
}

/// The numbers of an attribute of any kind, or none.
std::vector<double> numbers_of(const TenonAttribute& attribute) {
  switch (attribute.kind) {
    case TENON_ATTRIBUTE_BOOL:
    case TENON_ATTRIBUTE_INT:
      return {static_cast<double>(attribute.integer)};
    case TENON_ATTRIBUTE_FLOAT:
      return {attribute.real};
    case TENON_ATTRIBUTE_INTS:
      return {items_of<int64_t>(attribute).begin(), items_of<int64_t>(attribute).end()};
    case TENON_ATTRIBUTE_FLOATS:
      return {items_of<double>(attribute).begin(), items_of<double>(attribute).end()};
    default:
      return {};
  }
}

void check_range(const AttributeSchema& schema, const TenonAttribute& attribute) {
  const auto [minimum, maximum] = *schema.range;
  for (const double number : numbers_of(attribute)) {
    if (number > maximum) {
      reject("attribute '{}' must be at most {}, but is {}", schema.name, maximum, number);
    }
    if (!(number >= minimum)) {
      reject("attribute '{}' must be at least {}, but is {}", schema.name, minimum, number);
    }
  }
}

void check_value(const AttributeSchema& schema, const TenonAttribute& attribute) {
  if (schema.range) {
    check_range(schema, attribute);
  }
  if (attribute.kind == TENON_ATTRIBUTE_STRING && !schema.choices.empty() &&
      std::ranges::count(schema.choices, string_of(attribute)) == 0) {
    reject("attribute '{}' cannot be {}{}", schema.name, quote(string_of(attribute)),
           suggest(string_of(attribute), schema.choices, "choices"));
  }
  if (attribute.kind == TENON_ATTRIBUTE_DTYPE && !is_dtype(attribute.integer)) {
    reject("attribute '{}' needs a known dtype", schema.name);
  }
  if (attribute.kind == TENON_ATTRIBUTE_SIZES) {
    check_rank(attribute.count);
    for (const TenonDim dim : items_of<TenonDim>(attribute)) {
      if (is_known(dim) && dim < 0) {
        reject("attribute '{}' holds the negative size {}", schema.name, dim);
      }
    }
  }
}

}  // namespace

bool AttributeConverter::change_kind(TenonAttribute& attribute, TenonAttributeKind kind) {
  const TenonAttributeKind from = attribute.kind;
  const bool is_integer = from == TENON_ATTRIBUTE_INT;
  switch (kind) {
    case TENON_ATTRIBUTE_BOOL:
      return is_integer && (attribute.integer == 0 || attribute.integer == 1);
    case TENON_ATTRIBUTE_INT:
      return from == TENON_ATTRIBUTE_BOOL;
    case TENON_ATTRIBUTE_FLOAT:
      attribute.real = static_cast<double>(attribute.integer);
      return is_integer;
    case TENON_ATTRIBUTE_DTYPE:
      if (from == TENON_ATTRIBUTE_STRING) {
        attribute.integer = static_cast<int64_t>(parse_dtype(string_of(attribute)));
      }
      return from == TENON_ATTRIBUTE_STRING;
    case TENON_ATTRIBUTE_INTS:
    case TENON_ATTRIBUTE_SIZES:
      if (is_integer) {
        attribute.data = &integers_.emplace_front(attribute.integer);
        attribute.count = 1;
      }
      return is_integer || from == TENON_ATTRIBUTE_INTS ||
             (from == TENON_ATTRIBUTE_SIZES &&
              std::ranges::all_of(items_of<TenonDim>(attribute), is_known));
    case TENON_ATTRIBUTE_FLOATS:
      attribute.data = reals_.emplace_front(numbers_of(attribute)).data();
      attribute.count = std::ssize(reals_.front());
      return is_integer || from == TENON_ATTRIBUTE_FLOAT || from == TENON_ATTRIBUTE_INTS;
    default:
      return false;
  }
}

TenonAttribute AttributeConverter::convert(const AttributeSchema& schema,
                                           const TenonAttribute& given) {
  const auto kind = static_cast<TenonAttributeKind>(schema.kind);
  TenonAttribute attribute = given;
  if (given.kind != kind && !change_kind(attribute, kind)) {
    reject("attribute '{}' must be of type {}, but is of type {}", schema.name,
           name_of(schema.kind), kind_name(given));
  }

  attribute.kind = kind;
  attribute.name = schema.name.c_str();
  check_value(schema, attribute);
  return attribute;
}

}  // namespace tenon::detail
