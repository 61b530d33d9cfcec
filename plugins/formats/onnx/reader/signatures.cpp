#include "reader/signatures.hpp"

#include <onnx/defs/attr_proto_util.h>

#include <algorithm>
#include <cstdint>
#include <locale>
#include <sstream>
#include <vector>

#include "reader/schemas.hpp"

namespace tenon::onnx_format {
namespace {

/// One word of a signature: `name?:type=default`.
struct Declaration {
  std::string name;
  onnx::OpSchema::FormalParameterOption option = onnx::OpSchema::Single;
  std::string type;
  std::string fallback;
};

std::vector<Declaration> declarations_in(const char* text) {
  std::vector<Declaration> declarations;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    Declaration& declared = declarations.emplace_back();
    std::istringstream parts(word);
    std::getline(parts, declared.name, ':');
    std::getline(parts, declared.type, '=');
    std::getline(parts, declared.fallback);

    if (declared.name.ends_with('?') || declared.name.ends_with('*')) {
      declared.option =
          declared.name.ends_with('?') ? onnx::OpSchema::Optional : onnx::OpSchema::Variadic;
      declared.name.pop_back();
    }
  }
  return declarations;
}

template <typename T>
T number_in(const std::string& text) {
  std::istringstream stream(text);
  stream.imbue(std::locale::classic());
  T number{};
  stream >> number;
  return number;
}

onnx::OpSchema::Attribute attribute_of(Declaration declared) {
  using onnx::AttributeProto;

  std::ranges::transform(declared.type, declared.type.begin(),
                         [](char letter) { return std::toupper(letter, std::locale::classic()); });
  AttributeProto::AttributeType type{};
  require(AttributeProto::AttributeType_Parse(declared.type, &type), "attribute '", declared.name,
          "' is declared with the unknown type '", declared.type, "'");

  const auto& [name, option, type_name, fallback] = declared;
  if (fallback.empty()) {
    return {name, "", type, option == onnx::OpSchema::Single};
  }
  return {name, "",
          type == AttributeProto::INT     ? onnx::MakeAttribute(name, number_in<int64_t>(fallback))
          : type == AttributeProto::FLOAT ? onnx::MakeAttribute(name, number_in<float>(fallback))
                                          : onnx::MakeAttribute(name, fallback)};
}

/// The name of a dtype as libonnx spells it, or else the key itself.
std::string type_of(const Declaration& input) {
  const auto* dtype =
      std::ranges::find(kDTypes, input.type, [](DType one) { return name_of(one); });
  return dtype == std::end(kDTypes) ? input.type : type_name_of(*dtype);
}

std::vector<std::string> type_names_of(DTypeSet dtypes) {
  std::vector<std::string> names;
  for (const DType dtype : kDTypes) {
    if (dtypes.contains(dtype)) {
      names.push_back(type_name_of(dtype));
    }
  }
  return names;
}

}  // namespace

onnx::OpSchema schema_of(const std::string& op_type, const Signature& signature) {
  // Importers decide the dtypes of outputs.
  constexpr const char* kAnyType = "any";

  onnx::OpSchema schema;
  schema.SetName(op_type).SinceVersion(1).TypeConstraint(kAnyType, type_names_of(kAllDTypes), "");
  for (const auto& [key, dtypes] : signature.types) {
    schema.TypeConstraint(key, type_names_of(dtypes), "");
  }

  for (const Declaration& input : declarations_in(signature.inputs)) {
    schema.Input(static_cast<int>(schema.inputs().size()), input.name, "", type_of(input),
                 input.option, input.option != onnx::OpSchema::Variadic);
  }
  for (const Declaration& output : declarations_in(signature.outputs)) {
    schema.Output(static_cast<int>(schema.outputs().size()), output.name, "", kAnyType,
                  output.option);
  }
  for (const Declaration& attribute : declarations_in(signature.attributes)) {
    schema.Attr(attribute_of(attribute));
  }

  schema.Finalize();
  return schema;
}

}  // namespace tenon::onnx_format
