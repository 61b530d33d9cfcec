#include "values.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <tenon/core/typed_call.hpp>
#include <variant>

#include "bindings.hpp"

namespace tenon::python {
namespace {

[[noreturn]] void reject_type(const std::string& wanted, nb::handle value) {
  throw nb::type_error((wanted + ", not " + nb::inst_name(value).c_str()).c_str());
}

template <typename T>
T cast_or_reject(nb::handle value, const std::string& wanted) {
  // Left to itself, nanobind would make an integer of "3".
  const bool is_fit = !std::is_same_v<T, int64_t> || PyIndex_Check(value.ptr()) != 0;
  T result{};
  if (!is_fit || !nb::try_cast(value, result)) {
    reject_type(wanted, value);
  }
  return result;
}

template <typename Number>
Tensor number_beside(const Tensor* partner, Number number) {
  return partner != nullptr ? typed::scalar_beside(*partner, number) : runtime().tensor(number);
}

Tensor number_from(nb::handle value, const Tensor* partner) {
  if (PyBool_Check(value.ptr())) {
    return number_beside(partner, value.is(Py_True));
  }
  if (PyFloat_Check(value.ptr())) {
    const double real = PyFloat_AS_DOUBLE(value.ptr());
    return partner != nullptr ? number_beside(partner, real)
                              : runtime().tensor(static_cast<float>(real));
  }
  if (int64_t integer = 0; nb::try_cast(value, integer)) {
    return number_beside(partner, integer);
  }
  if (uint64_t integer = 0; nb::try_cast(value, integer)) {
    return number_beside(partner, integer);
  }
  if (partner != nullptr && sdk::kFloats.contains(partner->dtype())) {
    return number_beside(partner, static_cast<double>(nb::float_(value)));
  }
  throw Error(ErrorCode::invalid_input, "an integer does not fit in 64 bits");
}

/// A number or a string stands for a list of one.
template <typename Item>
std::vector<Item> list_from(nb::handle value, const std::string& wanted) {
  if (nb::isinstance<nb::str>(value) || !nb::isinstance<nb::sequence>(value)) {
    return {cast_or_reject<Item>(value, wanted)};
  }

  std::vector<Item> items;
  for (const nb::handle item : value) {
    items.push_back(cast_or_reject<Item>(item, wanted));
  }
  return items;
}

/// Whether NumPy has this spelling for a dtype, such as "f8", "<i4" or "double".
bool is_numpy_spelling(nb::handle text) {
  try {
    nb::module_::import_("numpy").attr("dtype")(text);
  } catch (const nb::python_error&) {
    return false;
  }
  return true;
}

Size size_from(nb::handle value) {
  if (value.is_none()) {
    return "?";
  }
  if (nb::isinstance<nb::str>(value)) {
    return nb::cast<std::string>(value);
  }
  return cast_or_reject<int64_t>(value, "a size must be an integer, a name or None");
}

}  // namespace

Tensor tensor_from(nb::handle value, const Tensor* partner) {
  if (const Tensor* tensor = as_tensor(value)) {
    return *tensor;
  }
  if (is_plain_number(value)) {
    return number_from(value, partner);
  }
  if (value.is_none()) {
    return {};
  }
  return nb::cast<Tensor>(
      call_python(nb::module_::import_("tenon._arrays").attr("asarray"), nb::make_tuple(value)));
}

Tensor input_from(nb::handle value, const Slot& slot, const Tensor* partner) {
  const bool is_list = nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value);
  if (std::vector<int64_t> integers; is_list && !slot.dtypes.contains(DType::float32) &&
                                     slot.dtypes.contains(DType::int64) &&
                                     nb::try_cast(value, integers, false)) {
    return runtime().tensor(std::span<const int64_t>(integers));
  }
  return tensor_from(value, partner);
}

bool needs_doubles(DType partner, const Schema& schema) {
  constexpr auto kComparisons = std::to_array<std::string_view>(
      {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"});

  return sdk::kFloats.contains(partner) ? partner == DType::float64
                                        : std::ranges::count(kComparisons, schema.name) > 0;
}

bool needs_doubles(nb::handle partner, const Schema& schema) {
  if (const Tensor* tensor = as_tensor(partner)) {
    return needs_doubles(tensor->dtype(), schema);
  }
  return nb::hasattr(partner, "dtype") && needs_doubles(tensor_from(partner).dtype(), schema);
}

Tensor unrounded_from(nb::handle value) {
  if (PyFloat_CheckExact(value.ptr())) {
    return runtime().tensor(PyFloat_AS_DOUBLE(value.ptr()));
  }
  return nb::cast<Tensor>(
      call_python(nb::module_::import_("tenon._arrays").attr("unrounded"), nb::make_tuple(value)));
}

std::vector<Tensor> tensors_from(nb::handle values) {
  if (nb::hasattr(values, "__dlpack__")) {
    return {tensor_from(values)};
  }

  std::vector<Tensor> tensors;
  for (const nb::handle value : values) {
    tensors.push_back(tensor_from(value));
  }
  return tensors;
}

NamedTensors named_tensors_from(const nb::dict& values) {
  NamedTensors tensors;
  for (const auto& [name, value] : values) {
    tensors.add(cast_or_reject<std::string>(name, "a tensor's name must be a str"),
                tensor_from(value));
  }
  return tensors;
}

nb::dict dict_of(const NamedTensors& tensors) {
  nb::dict values;
  for (const auto& [name, tensor] : tensors) {
    values[nb::cast(name)] = nb::cast(tensor, nb::rv_policy::copy);
  }
  return values;
}

nb::dict dict_of(const std::vector<ValueType>& types) {
  nb::dict values;
  for (const ValueType& type : types) {
    values[nb::cast(type.name)] = nb::make_tuple(type.dtype, shape_to_python(type.shape));
  }
  return values;
}

std::string described(const std::string& kind, const std::vector<ValueType>& inputs,
                      const std::vector<ValueType>& outputs) {
  const auto listed = [](const std::vector<ValueType>& types) {
    std::string text;
    for (const ValueType& type : types) {
      text += (text.empty() ? " " : ", ") + printable(type.name) + ": " +
              std::string(name_of(type.dtype)) + " " + to_string(type.shape);
    }
    return text;
  };
  return "<" + kind + listed(inputs) + " ->" + listed(outputs) + ">";
}

std::vector<std::string> names_from(nb::handle value) {
  return list_from<std::string>(value, "a name must be a str");
}

Attribute attribute_from(nb::handle value, const AttributeSchema& schema) {
  const std::string& name = schema.name;
  const std::string wanted =
      "attribute '" + name + "' must be of type " + std::string(name_of(schema.kind));
  switch (schema.kind) {
    case AttributeKind::boolean:
      return {name, cast_or_reject<bool>(value, wanted)};
    case AttributeKind::integer:
      return {name, cast_or_reject<int64_t>(value, wanted)};
    case AttributeKind::real:
      return {name, cast_or_reject<double>(value, wanted)};
    case AttributeKind::string:
      return {name, cast_or_reject<std::string>(value, wanted)};
    case AttributeKind::dtype:
      return {name, dtype_from(value)};
    case AttributeKind::integers:
      return {name, list_from<int64_t>(value, wanted)};
    case AttributeKind::reals:
      return {name, list_from<double>(value, wanted)};
    case AttributeKind::sizes:
      return {name, shape_from(value)};
    case AttributeKind::tensor:
      return {name, tensor_from(value)};
    default:
      if (!nb::isinstance<Graph>(value)) {
        reject_type(wanted, value);
      }
      require_unchanged(value);
      return {name, nb::cast<const Graph&>(value)};
  }
}

nb::object attribute_to_python(const Attribute& attribute) {
  const auto convert = []<typename T>(const T& value) -> nb::object {
    if constexpr (std::is_same_v<T, std::monostate>) {
      return nb::none();
    } else if constexpr (std::is_same_v<T, PartialShape>) {
      return shape_to_python(value);
    } else if constexpr (std::is_same_v<T, std::shared_ptr<const Graph>>) {
      return nb::cast(*value, nb::rv_policy::copy);
    } else {
      return nb::cast(value, nb::rv_policy::copy);
    }
  };
  return std::visit(convert, attribute.value());
}

DType dtype_from(nb::handle value) {
  if (DType dtype{}; nb::try_cast(value, dtype, false)) {
    return dtype;
  }
  if (nb::isinstance<nb::str>(value)) {
    const auto name = nb::cast<std::string>(value);
    const auto is_named = [&name](DType dtype) { return name_of(dtype) == name; };
    if (std::ranges::any_of(sdk::kDTypes, is_named) || !is_numpy_spelling(value)) {
      return parse_dtype(name);
    }
  }
  const nb::object numpy_dtype = nb::module_::import_("numpy").attr("dtype")(value);
  return parse_dtype(nb::cast<std::string>(numpy_dtype.attr("name")));
}

Device device_from(nb::handle value) {
  if (value.is_none()) {
    return runtime();
  }
  if (nb::isinstance<Device>(value)) {
    return nb::cast<Device>(value);
  }
  return runtime().device(cast_or_reject<std::string>(value, "a device must be a name or Device"));
}

GradRequest request_from(const std::string& name) {
  for (const GradRequest request : {GradRequest::write, GradRequest::add, GradRequest::none}) {
    if (name_of(request) == name) {
      return request;
    }
  }
  throw Error(ErrorCode::invalid_input,
              "a request must be 'write', 'add' or 'none', not '" + name + "'");
}

PartialShape shape_from(nb::handle value) {
  if (value.is_none()) {
    return PartialShape::unknown();
  }
  if (nb::isinstance<nb::str>(value) || !nb::isinstance<nb::sequence>(value)) {
    return {size_from(value)};
  }

  std::vector<Size> sizes;
  for (const nb::handle size : value) {
    sizes.push_back(size_from(size));
  }
  return sizes;
}

nb::object shape_to_python(const PartialShape& shape) {
  if (!shape.has_rank()) {
    return nb::none();
  }

  nb::list sizes;
  for (const Size& size : shape.sizes()) {
    sizes.append(size.is_known() ? nb::cast(size.value()) : nb::cast(to_string(size)));
  }
  return nb::tuple(sizes);
}

}  // namespace tenon::python
