/// ONNX Runtime's dtypes, tensors and errors as Tenon's, and back.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <string_view>
#include <tenon/tenon.hpp>

namespace tenon::ort {

/// Refuses an element type that Tenon lacks. `holder` is what has it, for the message.
DType dtype_from(ONNXTensorElementDataType type, std::string_view holder);
ONNXTensorElementDataType element_type_of(DType dtype);

/// The same elements, for as long as ONNX Runtime holds them.
Tensor tensor_over(const Runtime& runtime, const Ort::ConstValue& value, std::string_view holder);

/// The exception that is being handled, as a status.
OrtStatus* current_status() noexcept;

/// Runs the body of a function that ONNX Runtime calls.
template <typename Body>
OrtStatus* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_status();
  }
}

}  // namespace tenon::ort
