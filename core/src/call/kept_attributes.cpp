#include "call/kept_attributes.hpp"

#include <algorithm>
#include <utility>

#include "device/runtime_state.hpp"
#include "graph/graph_state.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

Attribute copy_attribute(const TenonAttribute& attribute, DeviceState& host) {
  switch (attribute.kind) {
    case TENON_ATTRIBUTE_TENSOR:
      return {attribute.name,
              as_constant(copy_foreign(host, *static_cast<const TenonTensor*>(attribute.data)))};
    case TENON_ATTRIBUTE_GRAPH:
      return {attribute.name, static_cast<const TenonGraph*>(attribute.data)->handle()};
    default:
      return copy_plain_attribute(attribute);
  }
}

}  // namespace

std::shared_ptr<const AttributeSet> keep_attributes(Attributes values) {
  for (Attribute& attribute : values) {
    if (const auto* tensor = std::get_if<Tensor>(&attribute.value())) {
      attribute = Attribute(attribute.name(), on_host(real_state_of(*tensor)));
    }
  }
  return std::make_shared<AttributeSet>(
      std::move(values),
      [](const Tensor& tensor) -> const TenonTensor* { return &state_of(tensor); });
}

std::shared_ptr<const AttributeSet> keep_attributes(const OperatorState& op, AttributeSlots slots) {
  if (std::ranges::equal(slots, op.default_attributes->slots())) {
    return op.default_attributes;
  }

  Attributes values;
  for (const TenonAttribute* slot : slots) {
    values.push_back(copy_attribute(*slot, op.plugin.runtime->host()));
  }
  return keep_attributes(std::move(values));
}

}  // namespace tenon::detail
