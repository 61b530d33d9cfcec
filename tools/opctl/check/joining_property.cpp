#include <algorithm>
#include <tenon/sdk/tensor_view.hpp>

#include "opctl/check/compare.hpp"
#include "opctl/check/properties.hpp"
#include "opctl/check/violation.hpp"

namespace tenon::opctl::check {
namespace {

/// Nothing if the parts lack the axis, or differ along another.
std::optional<Array> end_to_end(const std::vector<Operand>& parts, int64_t axis, DType dtype) {
  const int64_t rank = parts.front().rank();
  if (axis < -rank || axis >= rank) {
    return std::nullopt;
  }
  axis += axis < 0 ? rank : 0;

  std::vector<int64_t> shape = parts.front().shape;
  shape[axis] = 0;
  Arrays arrays;
  for (const Operand& part : parts) {
    if (part.rank() != rank) {
      return std::nullopt;
    }
    std::vector<int64_t> others = part.shape;
    others[axis] = shape[axis];
    if (others != shape) {
      return std::nullopt;
    }
    shape[axis] += part.shape[axis];
    arrays.push_back(Array::of(part));
  }

  Array whole{.dtype = dtype, .shape = shape};
  whole.bytes.resize(whole.count() * element_bytes(dtype));
  const int64_t rows = sdk::product(std::span(shape).first(axis));
  for (int64_t row = 0, next = 0; row < rows; ++row) {
    for (const Array& part : arrays) {
      const int64_t length = part.count() / rows;
      for (int64_t index = row * length; index < (row + 1) * length; ++index) {
        whole.set(next++, part.at(index));
      }
    }
  }
  return whole;
}

}  // namespace

bool check_joining(Trial& trial) {
  const Schema& schema = trial.subject.schema;
  if (!schema.joins || !trial.outcome.outputs) {
    return false;
  }

  const auto given = std::ranges::find(trial.call.settings, "axis", &Setting::name);
  const auto declared = std::ranges::find(schema.attributes, "axis", &AttributeSchema::name);
  std::optional<int64_t> axis;
  if (given != trial.call.settings.end()) {
    axis = static_cast<int64_t>(given->numbers.elements.at(0));
  } else if (declared->default_value && declared->default_value->kind() == AttributeKind::integer) {
    axis = std::get<int64_t>(declared->default_value->value());
  }

  const Array& actual = trial.outcome.outputs->front();
  const auto fail = [](const std::string& difference) {
    throw Violation("joins", "it claims to lay its inputs end to end, but " + difference);
  };
  const std::optional<Array> joined =
      axis ? end_to_end(trial.call.inputs, *axis, actual.dtype) : std::nullopt;
  if (!joined) {
    fail("takes some that cannot be");
  }
  const std::string name = output_name(schema, 0);
  if (const auto difference = find_type_difference({name}, {actual}, {*joined})) {
    fail(*difference);
  }
  for (int64_t index = 0; actual.bytes != joined->bytes && index < actual.count(); ++index) {
    if (!is_within(actual.at(index), joined->at(index), 0)) {
      fail(difference_text(name, actual, *joined, index));
    }
  }
  return true;
}

}  // namespace tenon::opctl::check
