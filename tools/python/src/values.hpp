/// Python's values as Tenon's, and back.
#pragma once

#include <string>
#include <tenon/train/autograd.hpp>
#include <vector>

#include "interpreter.hpp"

namespace tenon::python {

/// Null if it is no Tensor.
inline const Tensor* as_tensor(nb::handle value) {
  static const nb::handle type = nb::type<Tensor>();
  return value.type().is(type) && nb::inst_ready(value) ? nb::inst_ptr<Tensor>(value) : nullptr;
}

/// Whether it is a bool, int or float of Python's own, which has a kind but no width.
inline bool is_plain_number(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || PyLong_CheckExact(value.ptr()) ||
         PyBool_Check(value.ptr());
}

/// What `asarray` makes of a value. A plain number takes its partner's dtype, if it has a partner
/// and is of no higher kind. None gives an absent tensor.
Tensor tensor_from(nb::handle value, const Tensor* partner = nullptr);

/// The same for the input of an operator, where an empty list holds integers if the slot needs
/// them.
Tensor input_from(nb::handle value, const Slot& slot, const Tensor* partner);

/// Whether Python's floats must stay float64 beside this value: it holds float64, or it holds no
/// floats and the operator compares, so that rounding either side would change the answer.
bool needs_doubles(DType partner, const Schema& schema);
bool needs_doubles(nb::handle partner, const Schema& schema);

/// What `asarray` makes of a value, but Python's floats stay float64.
Tensor unrounded_from(nb::handle value);

inline bool may_hold_plain_floats(nb::handle value) {
  return PyFloat_CheckExact(value.ptr()) || PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
}

/// One tensor stands for a list of one, and not for its rows.
std::vector<Tensor> tensors_from(nb::handle values);

/// A dict of arrays by name.
NamedTensors named_tensors_from(const nb::dict& values);
nb::dict dict_of(const NamedTensors& tensors);

/// Each name to its (dtype, shape).
nb::dict dict_of(const std::vector<ValueType>& types);

/// As in "<Graph x: float32 (N, 2) -> y: float32 (N,)>".
std::string described(const std::string& kind, const std::vector<ValueType>& inputs,
                      const std::vector<ValueType>& outputs);

/// A name, or a sequence of them.
std::vector<std::string> names_from(nb::handle value);

Attribute attribute_from(nb::handle value, const AttributeSchema& schema);
nb::object attribute_to_python(const Attribute& attribute);

/// A DType, its name, or NumPy's dtype or scalar type.
DType dtype_from(nb::handle value);

/// A Device or its name. None is the host's.
Device device_from(nb::handle value);

GradRequest request_from(const std::string& name);

/// A size, a sequence of sizes and names, or None for an unknown rank.
PartialShape shape_from(nb::handle value);
nb::object shape_to_python(const PartialShape& shape);

}  // namespace tenon::python
