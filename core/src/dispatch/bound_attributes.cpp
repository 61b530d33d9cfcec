#include "dispatch/bound_attributes.hpp"

#include <algorithm>
#include <string_view>
#include <tenon/sdk/tensor_view.hpp>

#include "base/strings.hpp"
#include "graph/graph_state.hpp"
#include "runtime_state.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

std::string_view string_of(const TenonAttribute& attribute) {
  return {static_cast<const char*>(attribute.data), static_cast<size_t>(attribute.count)};
}

std::string_view kind_name(const TenonAttribute& attribute) {
  return name_of(static_cast<AttributeKind>(attribute.kind));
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
