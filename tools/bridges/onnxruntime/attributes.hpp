/// A node's attributes. ONNX Runtime gives them only by name, so the schema says which to ask for.
#pragma once

#include "values.hpp"

namespace tenon::ort {

Attributes attributes_of(const Runtime& runtime, const Schema& schema, const OrtKernelInfo* node);
Attributes attributes_of(const Runtime& runtime, const Schema& schema,
                         const OrtShapeInferContext* node);

/// One number or string of an attribute, and a list of them.
template <typename Item>
Item item_of(const Ort::ConstOpAttr& attribute) {
  Item item{};
  Ort::ThrowOnError(attribute.GetValue(item));
  return item;
}

template <typename Item>
std::vector<Item> items_of(const Ort::ConstOpAttr& attribute) {
  std::vector<Item> items;
  Ort::ThrowOnError(attribute.GetValueArray(items));
  return items;
}

Ort::Value tensor_of(const Ort::ConstOpAttr& attribute);

}  // namespace tenon::ort
