#pragma once

#include <tenon/abi.h>

#include <forward_list>
#include <memory>
#include <span>
#include <tenon/core/schema.hpp>
#include <vector>

#include "base/digest.hpp"

namespace tenon::detail {

/// Attributes in the form that plugins read.
using AttributeSlots = std::span<const TenonAttribute* const>;

/// Attributes that own their values, in both the host's form and the plugins'.
class AttributeSet {
 public:
  /// Gives what plugins read of a tensor.
  using TensorHeader = const TenonTensor* (*)(const Tensor&);

  /// `header_of` may be null if no value is a tensor.
  AttributeSet(Attributes values, TensorHeader header_of);

  AttributeSet(const AttributeSet&) = delete;
  AttributeSet& operator=(const AttributeSet&) = delete;

  /// Each attribute of a schema, absent unless it has a default.
  static std::shared_ptr<const AttributeSet> defaults(const Schema& schema);

  [[nodiscard]] const Attributes& values() const { return values_; }
  [[nodiscard]] AttributeSlots slots() const { return slots_; }

 private:
  TenonAttribute raw_form(const Attribute& attribute, TensorHeader header_of);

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

/// A copy of an attribute that is neither a tensor nor a graph.
Attribute copy_plain_attribute(const TenonAttribute& attribute);

/// Whether any attribute is a list of sizes of which one is not a number.
bool has_unknown_sizes(AttributeSlots slots);

/// Stands for the value. A graph is known by its address.
Digest digest_of(const TenonAttribute& attribute);
Digest digest_of(AttributeSlots slots);

}  // namespace tenon::detail
