#include "values.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <string>

namespace tenon::ort {
namespace {

struct ElementType {
  ONNXTensorElementDataType code;
  DType dtype;
};

constexpr auto kElementTypes = std::to_array<ElementType>({
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, DType::float32},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, DType::float64},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16, DType::float16},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, DType::bfloat16},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, DType::boolean},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, DType::int8},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16, DType::int16},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, DType::int32},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, DType::int64},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, DType::uint8},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16, DType::uint16},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32, DType::uint32},
    {ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64, DType::uint64},
});

OrtErrorCode code_of(const Error& error) {
  switch (error.code()) {
    case ErrorCode::invalid_input:
      return ORT_INVALID_ARGUMENT;
    case ErrorCode::unsupported:
      return ORT_NOT_IMPLEMENTED;
    default:
      return ORT_FAIL;
  }
}

}  // namespace

DType dtype_from(ONNXTensorElementDataType type, std::string_view holder) {
  const auto* found = std::ranges::find(kElementTypes, type, &ElementType::code);
  if (found == kElementTypes.end()) {
    const std::string& name = onnx::TensorProto::DataType_Name(static_cast<int>(type));
    throw Error(ErrorCode::unsupported, "unsupported element type " +
                                            (name.empty() ? std::to_string(type) : name) + " of " +
                                            std::string(holder));
  }
  return found->dtype;
}

ONNXTensorElementDataType element_type_of(DType dtype) {
  const auto* found = std::ranges::find(kElementTypes, dtype, &ElementType::dtype);
  return found == kElementTypes.end() ? ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED : found->code;
}

Tensor tensor_over(const Runtime& runtime, const Ort::ConstValue& value, std::string_view holder) {
  const Ort::TensorTypeAndShapeInfo type = value.GetTensorTypeAndShapeInfo();
  const DType dtype = dtype_from(type.GetElementType(), holder);
  return Tensor::over(runtime, dtype, type.GetShape(), const_cast<void*>(value.GetTensorRawData()));
}

OrtStatus* current_status() noexcept {
  const OrtApi& api = Ort::GetApi();
  try {
    throw;
  } catch (const Error& error) {
    return api.CreateStatus(code_of(error), error.what());
  } catch (const Ort::Exception& error) {
    return api.CreateStatus(error.GetOrtErrorCode(), error.what());
  } catch (const std::exception& error) {
    return api.CreateStatus(ORT_FAIL, error.what());
  } catch (...) {
    return api.CreateStatus(ORT_FAIL, "an unknown exception");
  }
}

}  // namespace tenon::ort
