#include "schema/attribute_set.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/access.hpp"
#include "base/extents.hpp"
#include "base/raise.hpp"

namespace tenon::detail {
namespace {

template <typename Items>
void point_at(TenonAttribute& raw, const Items& items) {
  raw.data = items.data();
  raw.count = std::ssize(items);
}

template <typename Item>
std::vector<Item> copy_items(const TenonAttribute& attribute) {
  const std::span<const Item> items = items_of<Item>(attribute);
  return {items.begin(), items.end()};
}

PartialShape copy_sizes(const TenonAttribute& attribute) {
  std::vector<Size> sizes;
  for (const TenonDim dim : items_of<TenonDim>(attribute)) {
    sizes.push_back(is_known(dim) ? Size(dim) : Size("?"));
  }
  return sizes;
}

Attribute::Value copy_value(const TenonAttribute& attribute) {
  switch (static_cast<AttributeKind>(attribute.kind)) {
    case AttributeKind::absent:
      return {};
    case AttributeKind::boolean:
      return attribute.integer != 0;
    case AttributeKind::integer:
      return attribute.integer;
    case AttributeKind::real:
      return attribute.real;
    case AttributeKind::string:
      return std::string(items_of<char>(attribute).begin(), items_of<char>(attribute).end());
    case AttributeKind::dtype:
      return static_cast<DType>(attribute.integer);
    case AttributeKind::integers:
      return copy_items<int64_t>(attribute);
    case AttributeKind::reals:
      return copy_items<double>(attribute);
    case AttributeKind::sizes:
      return copy_sizes(attribute);
    default:
      blame_plugin("an attribute is of a kind that this Tenon lacks");
  }
}

}  // namespace

AttributeSet::AttributeSet(Attributes values, TensorHeader header_of) : values_(std::move(values)) {
  raw_.reserve(values_.size());
  slots_.reserve(values_.size());
  for (const Attribute& attribute : values_) {
    slots_.push_back(&raw_.emplace_back(raw_form(attribute, header_of)));
  }
}

TenonAttribute AttributeSet::raw_form(const Attribute& attribute, TensorHeader header_of) {
  TenonAttribute raw =
      blank_attribute(attribute.name().c_str(), static_cast<TenonAttributeKind>(attribute.kind()));
  const auto fill = [&]<typename Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, double>) {
      raw.real = value;
    } else if constexpr (std::is_scalar_v<Value>) {
      raw.integer = static_cast<int64_t>(value);
    } else if constexpr (std::ranges::contiguous_range<Value>) {
      point_at(raw, value);
    } else if constexpr (std::is_same_v<Value, PartialShape>) {
      std::vector<TenonDim>& dims = sizes_.emplace_front();
      for (const Size& size : value.sizes()) {
        dims.push_back(size.is_known() ? size.value() : TENON_DIM_UNKNOWN);
      }
      point_at(raw, dims);
    } else if constexpr (std::is_same_v<Value, Tensor>) {
      raw.data = header_of(value);
    } else if constexpr (!std::is_same_v<Value, std::monostate>) {
      raw.data = &Access::state(*value);
    }
  };
  std::visit(fill, attribute.value());
  return raw;
}

std::shared_ptr<const AttributeSet> AttributeSet::defaults(const Schema& schema) {
  Attributes values;
  for (const AttributeSchema& attribute : schema.attributes) {
    values.push_back(attribute.default_value.value_or(Attribute::of(attribute.name, {})));
  }
  return std::make_shared<AttributeSet>(std::move(values), nullptr);
}

Attribute copy_plain_attribute(const TenonAttribute& attribute) {
  return Attribute::of(attribute.name, copy_value(attribute));
}

bool has_unknown_sizes(AttributeSlots slots) {
  return std::ranges::any_of(slots, [](const TenonAttribute* slot) {
    return slot->kind == TENON_ATTRIBUTE_SIZES &&
           !std::ranges::all_of(items_of<TenonDim>(*slot), is_known);
  });
}

Digest digest_of(const TenonAttribute& attribute) {
  Digest digest;
  digest.add(attribute.kind);
  switch (attribute.kind) {
    case TENON_ATTRIBUTE_ABSENT:
      return digest;
    case TENON_ATTRIBUTE_FLOAT:
      return digest.add(std::bit_cast<uint64_t>(attribute.real));
    case TENON_ATTRIBUTE_STRING:
      return digest.add_bytes(attribute.data, attribute.count);
    case TENON_ATTRIBUTE_INTS:
    case TENON_ATTRIBUTE_FLOATS:
    case TENON_ATTRIBUTE_SIZES:
      return digest.add_bytes(attribute.data, items_of<int64_t>(attribute).size_bytes());
    case TENON_ATTRIBUTE_TENSOR:
      return digest.add(digest_of_elements(*static_cast<const TenonTensor*>(attribute.data)));
    case TENON_ATTRIBUTE_GRAPH:
      return digest.add_address(attribute.data);
    default:
      return digest.add(attribute.integer);
  }
}

Digest digest_of(AttributeSlots slots) {
  Digest digest;
  for (const TenonAttribute* slot : slots) {
    digest.add(digest_of(*slot));
  }
  return digest;
}

}  // namespace tenon::detail
