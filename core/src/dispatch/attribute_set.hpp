#pragma once

#include <tenon/abi.h>

#include <forward_list>
#include <memory>
#include <span>
#include <tenon/core/schema.hpp>
#include <vector>

#include "base/digest.hpp"

namespace tenon::detail {

class OperatorState;
class RuntimeState;

/// Attributes in the form that plugins read.
using AttributeSlots = std::span<const TenonAttribute* const>;

/// Attributes that own their values, in both the host's form and the plugins'.
class AttributeSet {
 public:
  explicit AttributeSet(Attributes values);

  AttributeSet(const AttributeSet&) = delete;
  AttributeSet& operator=(const AttributeSet&) = delete;

  /// Each attribute of a schema, absent unless it has a default.
  static std::shared_ptr<const AttributeSet> defaults(const Schema& schema);

  /// A copy of the attributes of a call of `op`.
  static std::shared_ptr<const AttributeSet> copy_of(const OperatorState& op, AttributeSlots slots);

  [[nodiscard]] const Attributes& values() const { return values_; }
  [[nodiscard]] AttributeSlots slots() const { return slots_; }

 private:
  TenonAttribute raw_form(Attribute& attribute);

  Attributes values_;
  std::forward_list<std::vector<TenonDim>> sizes_;
  std::vector<TenonAttribute> raw_;
  std::vector<const TenonAttribute*> slots_;
};

/// An attribute of which only the kind and the name are set.
inline TenonAttribute blank_attribute(const char* name, TenonAttributeKind kind) {
  return {.struct_size = sizeof(TenonAttribute),
          .kind = kind,
          .name = name,
          .integer = 0,
          .real = 0,
          .data = nullptr,
          .count = 0};
}

/// The items of an attribute that is a list or a string.
template <typename Item>
std::span<const Item> items_of(const TenonAttribute& attribute) {
  return {static_cast<const Item*>(attribute.data), static_cast<size_t>(attribute.count)};
}

/// `runtime` may be null, unless the attribute is a tensor or a graph.
Attribute copy_attribute(const TenonAttribute& attribute, RuntimeState* runtime);

/// Whether any attribute is a list of sizes of which one is not a number.
bool has_unknown_sizes(AttributeSlots slots);

/// Stands for the value. A graph is known by its address.
Digest digest_of(const TenonAttribute& attribute);
Digest digest_of(AttributeSlots slots);

}  // namespace tenon::detail
