#include "attributes.hpp"

#include <algorithm>
#include <string>

namespace tenon::ort {
namespace {

using Found = std::optional<Attribute>;

bool succeeded(OrtStatus* status) { return Ort::Status(status).IsOK(); }

Attribute reals_attribute(const std::string& name, const std::vector<float>& reals) {
  return {name, std::vector<double>(reals.begin(), reals.end())};
}

Attribute tensor_attribute(const Runtime& runtime, const std::string& name,
                           const Ort::Value& value) {
  return {name, tensor_over(runtime, value.GetConst(), "attribute '" + name + "'").clone()};
}

/// Every type is tried, so that Tenon converts or rejects one that the schema does not name.
Found find_attribute(const Runtime& runtime, const OrtKernelInfo* node, const std::string& name) {
  const OrtApi& api = Ort::GetApi();
  const Ort::ConstKernelInfo info(node);
  const char* key = name.c_str();
  if (int64_t integer = 0; succeeded(api.KernelInfoGetAttribute_int64(node, key, &integer))) {
    return Attribute(name, integer);
  }
  if (float real = 0; succeeded(api.KernelInfoGetAttribute_float(node, key, &real))) {
    return Attribute(name, real);
  }

  size_t count = 0;
  if (succeeded(api.KernelInfoGetAttribute_string(node, key, nullptr, &count))) {
    return Attribute(name, info.GetAttribute<std::string>(key));
  }
  if (OrtValue* tensor = nullptr; succeeded(api.KernelInfoGetAttribute_tensor(
          node, key, Ort::AllocatorWithDefaultOptions(), &tensor))) {
    return tensor_attribute(runtime, name, Ort::Value(tensor));
  }
  if (succeeded(api.KernelInfoGetAttributeArray_float(node, key, nullptr, &count)) && count > 0) {
    return reals_attribute(name, info.GetAttributes<float>(key));
  }
  if (succeeded(api.KernelInfoGetAttributeArray_int64(node, key, nullptr, &count))) {
    return Attribute(name, count > 0 ? info.GetAttributes<int64_t>(key) : std::vector<int64_t>());
  }
  return std::nullopt;
}

Found find_attribute(const Runtime& runtime, const OrtShapeInferContext* node,
                     const std::string& name) {
  const OrtOpAttr* found = nullptr;
  if (!succeeded(Ort::GetApi().ShapeInferContext_GetAttribute(node, name.c_str(), &found)) ||
      found == nullptr) {
    return std::nullopt;
  }

  const Ort::ConstOpAttr attribute(found);
  switch (attribute.GetType()) {
    case ORT_OP_ATTR_INT:
      return Attribute(name, item_of<int64_t>(attribute));
    case ORT_OP_ATTR_FLOAT:
      return Attribute(name, item_of<float>(attribute));
    case ORT_OP_ATTR_STRING:
      return Attribute(name, item_of<std::string>(attribute));
    case ORT_OP_ATTR_INTS:
      return Attribute(name, items_of<int64_t>(attribute));
    case ORT_OP_ATTR_FLOATS:
      return reals_attribute(name, items_of<float>(attribute));
    case ORT_OP_ATTR_TENSOR:
      return tensor_attribute(runtime, name, tensor_of(attribute));
    default:
      throw Error(ErrorCode::unsupported, "unsupported type of attribute '" + name + "'");
  }
}

/// An attribute may also stand for the input of its name.
template <typename Node>
Attributes find_attributes(const Runtime& runtime, const Schema& schema, const Node* node) {
  Attributes attributes;
  const auto find = [&](const std::string& name) {
    if (Found found = find_attribute(runtime, node, name)) {
      attributes.push_back(std::move(*found));
    }
  };
  std::ranges::for_each(schema.attributes, find, &AttributeSchema::name);
  std::ranges::for_each(schema.inputs, find, &Slot::name);
  return attributes;
}

}  // namespace

Attributes attributes_of(const Runtime& runtime, const Schema& schema, const OrtKernelInfo* node) {
  return find_attributes(runtime, schema, node);
}

Attributes attributes_of(const Runtime& runtime, const Schema& schema,
                         const OrtShapeInferContext* node) {
  return find_attributes(runtime, schema, node);
}

Ort::Value tensor_of(const Ort::ConstOpAttr& attribute) {
  Ort::Value tensor;
  Ort::ThrowOnError(attribute.GetTensorAttributeAsOrtValue(tensor));
  return tensor;
}

}  // namespace tenon::ort
