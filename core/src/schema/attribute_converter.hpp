#pragma once

#include <forward_list>
#include <string_view>
#include <vector>

#include "schema/attribute_set.hpp"

namespace tenon::detail {

/// Checks attributes against their schemas, and keeps what converting them needs.
class AttributeConverter {
 public:
  /// The attribute in the schema's kind. It may point into `given`, and into this object.
  TenonAttribute convert(const AttributeSchema& schema, const TenonAttribute& given);

 private:
  bool change_kind(TenonAttribute& attribute, TenonAttributeKind kind);

  std::forward_list<int64_t> integers_;
  std::forward_list<std::vector<double>> reals_;
};

inline std::string_view kind_name(const TenonAttribute& attribute) {
  return name_of(static_cast<AttributeKind>(attribute.kind));
}

}  // namespace tenon::detail
