#include "writer/dtypes.hpp"

#include <algorithm>
#include <array>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

/// ONNX Runtime computes float16 in float32 by itself.
constexpr DTypeSet kReals = DType::float16 | DType::float32 | DType::float64;
constexpr DTypeSet kUsual = kReals | DType::int32 | DType::int64;
constexpr DTypeSet kSingleBytes = DType::int8 | DType::uint8;
constexpr DTypeSet kLongUnsigned = DType::uint32 | DType::uint64;

struct TakenDTypes {
  std::string_view types;  ///< Each between spaces.
  DTypeSet dtypes;

  /// Whether the results are the same bits for signed integers as for unsigned ones.
  bool ignores_sign = false;
};

/// An operator that is not here takes every dtype that Tenon's counterpart does.
constexpr auto kTakenDTypes = std::to_array<TakenDTypes>({
    {" Acos Acosh Asin Asinh Atan Atanh AveragePool BatchNormalization Ceil Col2Im Conv "
     "ConvTranspose Cos Cosh Det DFT Erf Exp Floor Gelu GridSample Log LogSoftmax Reciprocal Relu "
     "LayerNormalization RoiAlign Round Sigmoid Sin Sinh Softmax Softplus Sqrt Tan Tanh ",
     kReals},
    {" Abs Add Div Greater GreaterOrEqual Less LessOrEqual Mod Mul Sub ", kReals | kIntegers},
    {" Equal Expand Size Tile ", kAllDTypes.without(DType::bfloat16)},
    {" ScatterElements ScatterND ", kAllDTypes.without(kHalves)},
    {" CumSum Pow ReduceProd ReduceSum ", kUsual, true},
    {" ArgMax ArgMin ReduceMax ReduceMin TopK ", kUsual | kSingleBytes},
    {" Clip Max Min ", kUsual | kSingleBytes | kLongUnsigned},
    {" BitShift ", kLongUnsigned | DType::uint8},
    {" IsInf IsNaN ", kFloats},
    {" MatMul ", kUsual | kLongUnsigned},
    {" MaxPool ", kReals | kSingleBytes},
    {" Neg ", kReals | kSigned, true},
    {" Pad ", kUsual | kSingleBytes | kLongUnsigned | DType::boolean},
    {" Range ", DType::float32 | DType::float64 | DType::int32 | DType::int64, true},
    {" ReduceMean ", kUsual},
    {" Resize ", kReals | kSingleBytes | DType::int32},
    {" Unique ", kReals | DType::int8 | DType::int64},
    {" Where ", kUsual | DType::uint8, true},
});

bool is_listed(std::string_view type, std::string_view types) {
  return types.find(to_text(" ", type, " ")) != std::string_view::npos;
}

/// Whether every value of `narrow` is one of `wide`.
bool holds_all_of(DType wide, DType narrow) {
  if (kFloats.contains(narrow) && !kFloats.contains(wide)) {
    return false;
  }
  const bool loses_sign = kSigned.contains(narrow) && kUnsigned.contains(wide);
  return !loses_sign && element_bytes(wide) > element_bytes(narrow);
}

}  // namespace

size_t first_operand(std::string_view type) { return type == "Where" ? 1 : 0; }

std::optional<DType> fixed_result_dtype(std::string_view type) {
  if (is_listed(type, " Equal Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual ")) {
    return DType::boolean;
  }
  if (is_listed(type, " ArgMax ArgMin NonZero Shape Size ")) {
    return DType::int64;
  }
  return type == "ConvInteger" ? std::optional(DType::int32) : std::nullopt;
}

DType carrier_dtype(std::string_view type, DType dtype) {
  const auto* taken = std::ranges::find_if(
      kTakenDTypes, [type](const TakenDTypes& row) { return is_listed(type, row.types); });
  if (taken == kTakenDTypes.end() || taken->dtypes.contains(dtype)) {
    return dtype;
  }

  for (const DType wide :
       {DType::int32, DType::uint32, DType::int64, DType::float32, DType::float64}) {
    if (taken->dtypes.contains(wide) && holds_all_of(wide, dtype)) {
      return wide;
    }
  }
  return dtype == DType::uint64 && taken->ignores_sign ? DType::int64 : dtype;
}

}  // namespace tenon::onnx_format
