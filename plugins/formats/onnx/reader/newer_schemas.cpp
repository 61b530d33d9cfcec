#include "reader/newer_schemas.hpp"

#include <onnx/defs/attr_proto_util.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace tenon::onnx_format {
namespace {

struct NewDTypes {
  std::string_view op_type;
  size_t input_begin;
  size_t input_end;
  DTypeSet dtypes;
};

constexpr auto kNewDTypesOf28 = std::to_array<NewDTypes>({
    {"BitShift", 0, 2, kSigned},
    {"Celu", 0, 1, kFloats},
    {"Compress", 0, 1, DType::bfloat16},
    {"Einsum", 0, 1, DType::bfloat16},
    {"OneHot", 2, 3, DType::bfloat16},
    {"OptionalGetElement", 0, 1, DType::bfloat16},
    {"OptionalHasElement", 0, 1, DType::bfloat16},
    {"ReverseSequence", 0, 1, DType::bfloat16},
    {"Unique", 0, 1, DType::bfloat16},
});

template <typename T>
onnx::OpSchema::Attribute attribute_with_default(const char* name, const T& value) {
  return {name, "", onnx::MakeAttribute(name, value)};
}

}  // namespace

std::optional<onnx::OpSchema> newer_operator(const std::string& op_type, int opset) {
  if (op_type != "SwiGLU" || opset < 28) {
    return std::nullopt;
  }

  onnx::OpSchema schema;
  schema.SetName(op_type)
      .SinceVersion(28)
      .Attr(attribute_with_default("alpha", 1.0F))
      .Input(0, "A", "", "T")
      .Input(1, "B", "", "T")
      .Output(0, "Y", "", "T")
      .TypeConstraint("T", onnx::OpSchema::all_float_types_ir4(), "")
      .Finalize();
  return schema;
}

void bring_up_to_date(Schema& schema, int opset) {
  onnx::OpSchema& definition = schema.definition;
  if (definition.Name() == "Attention" && opset >= 25) {
    definition.Attr(attribute_with_default("left_window_size", int64_t{-1}))
        .Attr(attribute_with_default("right_window_size", int64_t{-1}));
  }
  if (opset < 28) {
    return;
  }

  if (definition.Name() == "SpaceToDepth") {
    definition.Attr(attribute_with_default("mode", std::string("DCR")));
  }
  for (const NewDTypes& change : kNewDTypesOf28) {
    if (change.op_type == definition.Name()) {
      for (size_t input = change.input_begin; input < change.input_end; ++input) {
        schema.input_dtypes[input] = schema.input_dtypes[input] | change.dtypes;
      }
    }
  }
}

}  // namespace tenon::onnx_format
