#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <span>
#include <string>
#include <tenon/sdk/dtype.hpp>

#include "jit/compiler.hpp"

namespace tenon::cuda {

using Steps = std::span<const TenonGroupStep* const>;

/// How a group's kernel goes through its inputs.
struct GroupForm {
  struct Input {
    sdk::DType dtype;
    bool repeats;  ///< Whether one element serves all lanes.
  };

  std::span<const Input> inputs;
  int64_t width;          ///< How many neighbouring elements, or lanes, a thread takes at once.
  std::string walk = {};  ///< The prelude's Walk for the inputs.
};

inline std::span<const TenonAttribute* const> attributes_of(const TenonGroupStep& step) {
  return {step.attributes, static_cast<size_t>(step.attribute_count)};
}

/// Where an attribute's number is, if it is one that the kernel takes as an argument; else null.
/// The other attributes are constants of the source.
inline const void* passed_value(const TenonAttribute& attribute) {
  if (attribute.kind == TENON_ATTRIBUTE_FLOAT) {
    return &attribute.real;
  }
  return attribute.kind == TENON_ATTRIBUTE_INT ? &attribute.integer : nullptr;
}

/// The kernel of a group. Its arguments are the walk, the output, each input, and each attribute
/// that has a `passed_value`.
KernelSource group_source(Steps steps, const GroupForm& form);

/// Bytes that are equal only where `group_source` is, and far quicker to make.
std::string group_key(Steps steps, const GroupForm& form);

}  // namespace tenon::cuda
