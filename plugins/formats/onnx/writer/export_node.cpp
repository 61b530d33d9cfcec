#include "writer/export_node.hpp"

#include "known_values.hpp"

namespace tenon::onnx_format {

Name ExportNode::integers(Ints numbers) {
  const Extents shape{std::ssize(numbers)};
  return constant({DType::int64, shape, Extents{1}, const_cast<int64_t*>(numbers.data())});
}

Name ExportNode::scalar(double number, DType dtype) {
  Name name;
  visit_dtype(dtype, [&]<typename T>() {
    T element = to_element<T>(number);
    name = constant({dtype, {}, {}, &element});
  });
  return name;
}

Name ExportNode::in_as(int index, DType dtype) {
  const bool is_ready = !input(index) || input(index).dtype() == dtype;
  return is_ready ? in(index) : emit("Cast", {in(index)}, {{"to", dtype}});
}

Name ExportNode::in_as_scalar(int index, DType dtype) {
  const Name element = in_as(index, dtype);
  return !input(index) || is_scalar(input(index)) ? element : reshaped(element, integers({}));
}

Name ExportNode::in_as_list(int index) {
  const Value list = input(index);
  if (list && list.is_constant()) {
    return integers(list.integers());
  }
  const Name numbers = in_as(index, DType::int64);
  const bool is_ready = !list || (list.has_rank() && list.rank() == 1);
  return is_ready ? numbers : flattened(numbers);
}

NameList ExportNode::all_in() {
  NameList names(input_count());
  for (int index = 0; index < input_count(); ++index) {
    names[index] = in(index);
  }
  return names;
}

Name ExportNode::reshaped(const Name& x, const Name& shape) {
  return emit("Reshape", {x, shape}, {{"allowzero", 1}});
}

Name ExportNode::flattened(const Name& x) { return emit("Reshape", {x, integers(Extents{-1})}); }

void ExportNode::add_list(const char* name, const char* onnx_name, Arguments& arguments) const {
  if (!attr<Ints>(name).empty()) {
    arguments.emplace_back(onnx_name, attr<Ints>(name));
  }
}

}  // namespace tenon::onnx_format
