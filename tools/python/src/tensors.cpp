#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "values.hpp"

namespace tenon::python {
namespace {

using namespace nb::literals;

void bind_dtypes(nb::module_& module) {
  nb::enum_<DType> dtypes(module, "DType", "An element type.");
  dtypes.value("unknown", DType::unknown);
  for (const DType dtype : sdk::kDTypes) {
    dtypes.value(std::string(name_of(dtype)).c_str(), dtype);
  }
  module.def("as_dtype", &dtype_from);
}

void bind_devices(nb::module_& module) {
  nb::class_<Device>(module, "Device", "A device, such as Device('cuda:1').")
      .def(
          "__init__", [](Device* self, nb::handle name) { new (self) Device(device_from(name)); },
          "name"_a.none() = nb::none())
      .def_prop_ro("name", &Device::name)
      .def("synchronize", &Device::synchronize, nb::call_guard<WithoutGil>(), "Waits for its work.")
      .def("__eq__", &Device::operator==, nb::is_operator())
      .def("__hash__", [](const Device& self) { return nb::hash(nb::cast(self.name())); })
      .def("__repr__", [](const Device& self) { return "Device('" + self.name() + "')"; });

  module.def("device_names", [] {
    std::vector<std::string> names;
    for (const DeviceInfo& kind : runtime().devices()) {
      for (int index = 0; index < kind.count; ++index) {
        names.push_back(kind.name + ":" + std::to_string(index));
      }
    }
    return names;
  });
}

nb::tuple strides_of(const Tensor& tensor) {
  nb::list strides;
  for (const int64_t stride : tensor.strides()) {
    strides.append(stride);
  }
  return nb::tuple(strides);
}

void assign(const Tensor& target, const Tensor& source) {
  if (is_recording() && (is_tracked(target) || is_tracked(source))) {
    throw Error(ErrorCode::invalid_input,
                "an assignment has no gradient: use where, slice_update or scatter_nd, or assign "
                "within recording(False)");
  }
  target.assign(source);
}

}  // namespace

nb::class_<Tensor> bind_tensors(nb::module_& module) {
  bind_dtypes(module);
  bind_devices(module);

  const nb::call_guard<WithoutGil> without_gil;
  module.def("assign", &assign, without_gil);
  module.def("start_together", [](const Tensor& first, const Tensor& second) {
    return first.data() == second.data();
  });
  return nb::class_<Tensor>(module, "Tensor", nb::is_final(), "Strided elements on a device.")
      .def_prop_ro("dtype", &Tensor::dtype)
      .def_prop_ro("device", &Tensor::device)
      .def_prop_ro("shape",
                   [](const Tensor& self) { return shape_to_python(self.partial_shape()); })
      .def_prop_ro("ndim", &Tensor::rank)
      .def_prop_ro("size", &Tensor::count)
      .def_prop_ro("strides", &strides_of, "In elements.")
      .def_prop_ro("is_symbolic", &Tensor::is_symbolic, "Whether it is a value of a graph.")
      .def(
          "to_device",
          [](const Tensor& self, nb::handle device, nb::handle stream) {
            if (!stream.is_none()) {
              throw Error(ErrorCode::unsupported, "a copy goes on the device's own stream");
            }
            const Device target = device_from(device);
            const WithoutGil released;
            return self.to(target);
          },
          "device"_a.none(), nb::kw_only(), "stream"_a.none() = nb::none(),
          "This tensor if it is on the device, and otherwise a copy that is.")
      .def("copy", &Tensor::clone, without_gil, "A dense copy that shares nothing.")
      .def("__str__", [](const Tensor& self) { return to_string(self); });
}

}  // namespace tenon::python
