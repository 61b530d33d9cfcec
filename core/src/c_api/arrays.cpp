// Arrays, and calling an operator on them.

#include <vector>

#include "base/strings.hpp"
#include "c_api/handles.hpp"
#include "device/runtime_state.hpp"
#include "schema/attribute_set.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

Shape shape_from(int32_t rank, const int64_t* shape) {
  check_rank(rank);
  return list_of(shape, rank, "shape");
}

/// The elements of an empty array may be null.
const void* elements_for(const Shape& shape, const void* elements) {
  return shape.count() == 0 ? elements : required(elements, "elements");
}

Attribute attribute_from(const Runtime& runtime, const TenonAttribute* pointer) {
  const TenonAttribute given = read_options(required(pointer, "an attribute"), "an attribute");
  const char* name = required(given.name, "an attribute's name");
  if (given.kind < TENON_ATTRIBUTE_ABSENT || given.kind > TENON_ATTRIBUTE_TENSOR) {
    reject("attribute {} has the kind {}, which a call cannot give", quote(name), given.kind);
  }
  if (given.kind == TENON_ATTRIBUTE_DTYPE) {
    return {name, dtype_from(static_cast<TenonDType>(given.integer))};
  }
  if (given.kind != TENON_ATTRIBUTE_TENSOR) {
    list_of(static_cast<const std::byte*>(given.data), given.count, name);
    return copy_plain_attribute(given);
  }

  const TenonTensor tensor =
      read_options(static_cast<const TenonTensor*>(required(given.data, name)), name);
  const Shape shape = shape_from(tensor.rank, tensor.shape);
  return {name, Tensor::copy_of(runtime, dtype_from(tensor.dtype), shape,
                                elements_for(shape, tensor.data))};
}

}  // namespace

DType dtype_from(TenonDType dtype) {
  if (!is_dtype(dtype)) {
    reject("{} is no dtype", dtype);
  }
  return static_cast<DType>(dtype);
}

void hand_out(std::span<const Tensor> tensors, std::span<TenonArray** const> slots) {
  std::vector<std::unique_ptr<TenonArray>> arrays;
  for (const Tensor& tensor : tensors) {
    arrays.push_back(std::make_unique<TenonArray>(tensor));
  }
  for (size_t index = 0; index < arrays.size(); ++index) {
    *slots[index] = arrays[index].release();
  }
}

}  // namespace tenon::detail

TenonError* tenon_array_wrap(const TenonRuntime* runtime, TenonDType dtype, int32_t rank,
                             const int64_t* shape, void* elements, TenonArray** array) {
  using namespace tenon::detail;
  return give(array, "array", [&] {
    return tenon::Tensor::over(held(runtime, "runtime"), dtype_from(dtype), shape_from(rank, shape),
                               elements);
  });
}

TenonError* tenon_array_copy(const TenonRuntime* runtime, const char* device, TenonDType dtype,
                             int32_t rank, const int64_t* shape, const void* elements,
                             TenonArray** array) {
  using namespace tenon::detail;
  return give(array, "array", [&] {
    const tenon::Shape sizes = shape_from(rank, shape);
    return tenon::Tensor::copy_of(device_named(held(runtime, "runtime"), device), dtype_from(dtype),
                                  sizes, elements_for(sizes, elements));
  });
}

TenonError* tenon_array_describe(const TenonArray* array, const TenonTensor** tensor) {
  using namespace tenon::detail;
  return guard([&] { *required(tensor, "tensor") = &state_of(held(array, "array")); });
}

TenonError* tenon_array_device(const TenonArray* array, const char** device) {
  using namespace tenon::detail;
  return guard(
      [&] { *required(device, "device") = state_of(held(array, "array")).device->name().c_str(); });
}

TenonError* tenon_array_read(const TenonArray* array, TenonDType dtype, void* elements,
                             size_t bytes) {
  using namespace tenon::detail;
  return guard([&] {
    TensorState& tensor = state_of(held(array, "array"));
    if (dtype_from(dtype) != dtype_of(tensor) || std::cmp_not_equal(bytes, bytes_of(tensor))) {
      reject("the array is {}, of {} bytes, but is read as {} bytes of {}", type_text(tensor),
             bytes_of(tensor), bytes, name_of(dtype_from(dtype)));
    }
    if (bytes > 0) {
      std::memmove(required(elements, "elements"), state_of(on_host(tensor)).data, bytes);
    }
  });
}

TenonError* tenon_array_from_dlpack(const TenonRuntime* runtime, DLManagedTensorVersioned* managed,
                                    TenonArray** array) {
  using namespace tenon::detail;
  return guard([&] {
    required(array, "array");

    // The handle comes first, as nothing may fail once the tensor is taken over.
    auto handle = std::make_unique<TenonArray>(tenon::Tensor());
    handle->value = tenon::Tensor::from_dlpack(held(runtime, "runtime"), managed);
    *array = handle.release();
  });
}

TenonError* tenon_array_to_dlpack(const TenonArray* array, DLManagedTensorVersioned** managed) {
  using namespace tenon::detail;
  return guard([&] {
    required(managed, "managed");
    *managed = held(array, "array").to_dlpack();
  });
}

TenonError* tenon_call(const TenonRuntime* runtime, const char* op, TenonArray* const* inputs,
                       int32_t input_count, const TenonAttribute* const* attributes,
                       int32_t attribute_count, TenonArray** outputs, int32_t output_count,
                       const TenonRunOptions* options) {
  using namespace tenon::detail;
  return guard([&] {
    const tenon::Runtime& owner = held(runtime, "runtime");
    std::vector<tenon::Tensor> tensors;
    for (const TenonArray* input : list_of(inputs, input_count, "inputs")) {
      tensors.push_back(input == nullptr ? tenon::Tensor() : held(input, "an input"));
    }
    tenon::Attributes arguments;
    for (const TenonAttribute* attribute : list_of(attributes, attribute_count, "attributes")) {
      arguments.push_back(attribute_from(owner, attribute));
    }
    std::vector<TenonArray**> slots;
    for (TenonArray*& output : list_of(outputs, output_count, "outputs")) {
      slots.push_back(&output);
    }

    hand_out(owner.op(required(op, "op"))(
                 tensors, arguments,
                 {.output_count = output_count, .cancellation = cancellation_from(options)}),
             slots);
  });
}
