#include "call/bound_attributes.hpp"

#include <algorithm>
#include <string_view>
#include <tenon/sdk/tensor_view.hpp>

#include "base/strings.hpp"
#include "device/runtime_state.hpp"
#include "graph/graph_state.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {

void BoundAttributes::bind(const TenonAttribute& given) {
  if (given.name == nullptr || given.kind < 0 || given.kind > TENON_ATTRIBUTE_GRAPH) {
    blame_plugin("an attribute lacks a name, or is of a kind that this Tenon lacks");
  }

  const std::vector<AttributeSchema>& schemas = op_.schema.attributes;
  const auto schema =
      std::ranges::find(schemas, std::string_view(given.name), &AttributeSchema::name);
  if (schema == schemas.end()) {
    bind_input(given);
    return;
  }
  if (given.kind == TENON_ATTRIBUTE_ABSENT) {
    return;
  }

  if (chosen_.empty()) {
    chosen_.assign(slots_.begin(), slots_.end());
    values_.reserve(slots_.size());
    slots_ = span_of(chosen_);
  }
  const auto slot = static_cast<size_t>(schema - schemas.begin());
  if (chosen_[slot] != op_.default_attributes->slots()[slot]) {
    reject("attribute '{}' is given twice", schema->name);
  }
  chosen_[slot] = &values_.emplace_back(converter_.convert(*schema, given));

  if (given.kind == TENON_ATTRIBUTE_GRAPH &&
      &static_cast<const TenonGraph*>(given.data)->runtime() != op_.plugin.runtime) {
    reject("the graph in attribute '{}' belongs to another runtime", schema->name);
  }
}

void BoundAttributes::bind_input(const TenonAttribute& given) {
  const std::vector<Slot>& inputs = op_.schema.inputs;
  const auto slot = std::ranges::find(inputs, std::string_view(given.name), &Slot::name);
  if (slot == inputs.end() || slot->variadic) {
    reject("there is no attribute {}{}", quote(given.name),
           suggest(given.name, names_of(op_.schema.attributes), "attributes"));
  }
  if (given.kind != TENON_ATTRIBUTE_ABSENT) {
    named_inputs_.push_back({.slot = static_cast<size_t>(slot - inputs.begin()), .numbers = given});
  }
}

void BoundAttributes::check_required() const {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot]->kind == TENON_ATTRIBUTE_ABSENT && op_.schema.attributes[slot].required) {
      reject("attribute '{}' is required", op_.schema.attributes[slot].name);
    }
  }
}

Tensor tensor_for(const OperatorState& op, const BoundAttributes::NamedInput& input) {
  DeviceState& host = op.plugin.runtime->host();
  const Slot& slot = op.schema.inputs[input.slot];
  const TenonAttribute& given = input.numbers;
  const bool is_real = given.kind == TENON_ATTRIBUTE_FLOAT || given.kind == TENON_ATTRIBUTE_FLOATS;
  const bool is_list = given.kind >= TENON_ATTRIBUTE_INTS && given.kind <= TENON_ATTRIBUTE_SIZES;
  if (given.kind == TENON_ATTRIBUTE_TENSOR) {
    return copy_foreign(host, *static_cast<const TenonTensor*>(given.data));
  }
  if (!is_list && given.kind > TENON_ATTRIBUTE_FLOAT) {
    reject("input '{}' needs a tensor or numbers, not a {}", slot.name, kind_name(given));
  }

  DType dtype = given.kind == TENON_ATTRIBUTE_BOOL ? DType::boolean : DType::int64;
  if (is_real || (!slot.dtypes.contains(dtype) && slot.dtypes.contains(DType::float32))) {
    dtype = slot.dtypes.contains(DType::float32) ? DType::float32 : DType::float64;
  }

  Tensor tensor = make_tensor(host, dtype, Sizes(&given.count, is_list ? 1 : 0));
  const auto* integers = is_list ? static_cast<const int64_t*>(given.data) : &given.integer;
  const auto* reals = is_list ? static_cast<const double*>(given.data) : &given.real;
  constexpr DTypeSet kChosen = DType::boolean | DType::int64 | DType::float32 | DType::float64;
  sdk::visit_dtype<kChosen>(dtype, [&]<typename T>() {
    const sdk::TensorView view(state_of(tensor));
    for (int64_t index = 0; index < view.count(); ++index) {
      view.data<T>()[index] =
          is_real ? static_cast<T>(reals[index]) : static_cast<T>(integers[index]);
    }
  });
  return tensor;
}

}  // namespace tenon::detail
