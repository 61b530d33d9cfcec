#include "reader/schemas.hpp"

#include <dlfcn.h>
#include <onnx/checker.h>

#include <algorithm>
#include <string_view>

#include "reader/newer_schemas.hpp"
#include "reader/signatures.hpp"

namespace tenon::onnx_format {
namespace {

/// The first use of libonnx's registry builds more than 600 schemas, and a model needs a dozen. A
/// shared libonnx exports the function that builds each, `GetOpSchema<Relu_Onnx_ver14>()`.
std::optional<onnx::OpSchema> build_alone(const std::string& domain, const std::string& op_type,
                                          int opset) {
  for (int version = opset; version > 0; --version) {
    const std::string tag = to_text(op_type, domain.empty() ? "_Onnx_ver" : "_OnnxML_ver", version);
    const std::string symbol =
        to_text("_ZN4onnx11GetOpSchemaINS_", tag.size(), tag, "EEENS_8OpSchemaEv");
    if (void* builder = dlsym(RTLD_DEFAULT, symbol.c_str())) {
      onnx::OpSchema schema = reinterpret_cast<onnx::OpSchema (*)()>(builder)();
      schema.Finalize();
      return schema;
    }
  }
  return std::nullopt;
}

std::optional<onnx::OpSchema> copy_from_registry(const std::string& domain,
                                                 const std::string& op_type, int opset) {
  const onnx::OpSchema* schema = onnx::OpSchemaRegistry::Schema(op_type, opset, domain);
  return schema == nullptr ? std::nullopt : std::optional(*schema);
}

std::optional<onnx::OpSchema> define(const std::string& domain, const std::string& op_type,
                                     int opset, const Signature* fallback) {
  std::optional<onnx::OpSchema> definition;
  if (domain.empty() || domain == kMlDomain) {
    definition = build_alone(domain, op_type, opset);
  }
  if (!definition && domain.empty()) {
    definition = newer_operator(op_type, opset);
  }
  if (!definition && fallback != nullptr) {
    definition = schema_of(op_type, *fallback);
  }
  return definition ? std::move(definition) : copy_from_registry(domain, op_type, opset);
}

DTypeSet allowed_dtypes(const onnx::OpSchema::FormalParameter& input) {
  DTypeSet allowed;
  for (const DType dtype : kDTypes) {
    const std::string type = type_name_of(dtype);
    if (std::ranges::any_of(input.GetTypes(), [&](const auto* own) { return *own == type; })) {
      allowed = allowed | dtype;
    }
  }
  return allowed;
}

void check_attribute_names(const onnx::OpSchema& definition, const onnx::NodeProto& node) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    const auto found = definition.attributes().find(attribute.name());
    require(found != definition.attributes().end(), "it has no attribute '", attribute.name(),
            "' in this opset");
    require(found->second.type == attribute.type(), "attribute '", attribute.name(), "' must be ",
            onnx::AttributeProto::AttributeType_Name(found->second.type), ", not ",
            onnx::AttributeProto::AttributeType_Name(attribute.type()));
  }
}

}  // namespace

std::string type_name_of(DType dtype) {
  const std::string_view name = dtype == DType::float32   ? "float"
                                : dtype == DType::float64 ? "double"
                                                          : name_of(dtype);
  return to_text("tensor(", name, ")");
}

Schema::Schema(onnx::OpSchema finalized) : definition(std::move(finalized)) {
  for (const auto& input : definition.inputs()) {
    input_dtypes.push_back(allowed_dtypes(input));
  }
}

void Schema::check(const onnx::NodeProto& node, const Values& inputs,
                   const SequenceFlags& sequences) const {
  check_attribute_names(definition, node);
  try {
    definition.Verify(node);
  } catch (const onnx::checker::ValidationError& error) {
    fail(error.what());
  }

  std::map<std::string_view, DType> bound;
  for (size_t index = 0; index < inputs.size(); ++index) {
    const size_t slot = std::min(index, input_dtypes.size() - 1);
    const auto& formal = definition.inputs()[slot];
    if (sequences[index]) {
      const auto is_sequence = [](const auto* type) { return type->starts_with("seq("); };
      require(std::ranges::any_of(formal.GetTypes(), is_sequence), "input '", formal.GetName(),
              "' may not be a sequence in this opset");
      continue;
    }
    if (!inputs[index]) {
      require(formal.GetOption() == onnx::OpSchema::Optional, "input '", formal.GetName(),
              "' is missing");
      continue;
    }

    const DType dtype = inputs[index].dtype();
    require(input_dtypes[slot].contains(dtype), "input '", formal.GetName(), "' may not be ", dtype,
            " in this opset");
    const DType first = bound.emplace(formal.GetTypeStr(), dtype).first->second;
    require(first == dtype || !formal.GetIsHomogeneous(), "its inputs must have one dtype, but '",
            formal.GetName(), "' is ", dtype, " and an earlier one is ", first);
  }
}

const Schema* Schemas::find(const std::string& domain, const std::string& op_type, int opset,
                            const Signature* fallback) {
  const auto [entry, is_new] = schemas_.try_emplace({domain, op_type, opset});
  if (is_new) {
    if (std::optional<onnx::OpSchema> definition = define(domain, op_type, opset, fallback)) {
      entry->second.emplace(std::move(*definition));
    }
    if (entry->second && domain.empty()) {
      bring_up_to_date(*entry->second, opset);
    }
  }
  return entry->second ? &*entry->second : nullptr;
}

}  // namespace tenon::onnx_format
