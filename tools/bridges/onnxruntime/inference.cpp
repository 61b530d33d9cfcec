#include "inference.hpp"

#include <algorithm>
#include <atomic>
#include <ranges>
#include <string>

#include "attributes.hpp"
#include "host_version.hpp"

namespace tenon::ort {
namespace {

/// ONNX Runtime takes sizes of one name to be equal, and those that a call makes are named after
/// it.
std::string unique_name() {
  static std::atomic<int64_t> count = 0;
  return "tenon" + std::to_string(count++);
}

PartialShape shape_from(const Ort::ConstTensorTypeAndShapeInfo& type) {
  const std::vector<int64_t> numbers = type.GetShape();
  const std::vector<const char*> names = type.GetSymbolicDimensions();
  std::vector<Size> sizes;
  for (size_t axis = 0; axis < numbers.size(); ++axis) {
    const bool has_name = names[axis] != nullptr && *names[axis] != '\0';
    sizes.push_back(numbers[axis] >= 0 ? Size(numbers[axis]) : Size(has_name ? names[axis] : "?"));
  }
  return sizes;
}

/// An absent input has an unknown dtype.
std::vector<ValueType> input_types(const OrtShapeInferContext* node) {
  const OrtApi& api = Ort::GetApi();
  size_t count = 0;
  Ort::ThrowOnError(api.ShapeInferContext_GetInputCount(node, &count));

  std::vector<ValueType> types(count);
  for (size_t index = 0; index < count; ++index) {
    OrtTensorTypeAndShapeInfo* info = nullptr;
    const Ort::Status status(api.ShapeInferContext_GetInputTypeShape(node, index, &info));
    const Ort::ConstTensorTypeAndShapeInfo type(info);
    if (info != nullptr && type.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED) {
      types[index] = {.name = unique_name(),
                      .dtype = dtype_from(type.GetElementType(), "an input"),
                      .shape = shape_from(type)};
    }
  }
  return types;
}

/// Gives nothing for a conflict.
std::vector<Tensor> try_call(const Runtime& runtime, const Operator& op,
                             const std::vector<ValueType>& types, const Attributes& attributes,
                             std::optional<int> output_count) {
  try {
    GraphBuilder builder(runtime);
    std::vector<Tensor> inputs;
    inputs.reserve(types.size());
    for (const auto& [name, dtype, shape] : types) {
      inputs.push_back(dtype == DType::unknown ? Tensor() : builder.input(name, dtype, shape));
    }
    return builder.add(op, inputs, attributes, {.output_count = output_count}, unique_name());
  } catch (const Error&) {
    return {};
  }
}

/// ONNX Runtime does not tell how many outputs the node has, so these are as many as it can have.
std::vector<Tensor> most_outputs(const Runtime& runtime, const Operator& op,
                                 const std::vector<ValueType>& types,
                                 const Attributes& attributes) {
  const std::vector<Slot>& slots = op.schema().outputs;
  for (auto count = static_cast<int>(slots.size()); count > 0 && slots[count - 1].optional;
       --count) {
    if (auto outputs = try_call(runtime, op, types, attributes, count); !outputs.empty()) {
      return outputs;
    }
  }
  return try_call(runtime, op, types, attributes, std::nullopt);
}

/// The dtype that ONNX Runtime gives an output of which it is told nothing: the last input's,
/// unless either is variadic.
DType default_dtype(const Schema& schema, const std::vector<ValueType>& types, size_t output) {
  const auto is_there = [](const ValueType& type) { return type.dtype != DType::unknown; };
  const auto last = std::ranges::find_if(types | std::views::reverse, is_there);
  if (last == types.rend() || output >= fixed_output_count(schema)) {
    return DType::unknown;
  }
  const size_t place = std::min<size_t>(types.rend() - last, schema.inputs.size()) - 1;
  return schema.inputs[place].variadic ? DType::unknown : last->dtype;
}

/// A dtype cannot be told without a rank. This has the rank that an output has if the inputs in
/// doubt are scalars, but never 0 and no number, as ONNX Runtime would fold a `Shape` of it.
PartialShape likely_shape(const std::vector<Tensor>& if_scalars, size_t output) {
  const PartialShape shape =
      output < if_scalars.size() ? if_scalars[output].partial_shape() : PartialShape::unknown();
  std::vector<Size> sizes;
  do {
    sizes.emplace_back(unique_name());
  } while (shape.has_rank() && sizes.size() < shape.sizes().size());
  return sizes;
}

/// Whether it has an attribute of a kind that says which dtype a result has.
bool may_choose_dtype(const Schema& schema) {
  return std::ranges::any_of(schema.attributes, [](const AttributeSchema& attribute) {
    using enum AttributeKind;
    return attribute.kind == dtype || attribute.kind == string || attribute.kind == tensor ||
           attribute.kind == boolean;
  });
}

/// Inputs of unknown shapes. Each has this dtype if it takes it, and else the first that it does.
std::vector<ValueType> inputs_like(const Schema& schema, DType dtype, bool has_optional) {
  std::vector<ValueType> types;
  for (const Slot& slot : schema.inputs) {
    const auto takes = [&](DType other) { return slot.dtypes.contains(other); };
    const DType taken = takes(dtype) ? dtype : *std::ranges::find_if(sdk::kDTypes, takes);
    types.push_back({.name = slot.name,
                     .dtype = slot.optional && !has_optional ? DType::unknown : taken,
                     .shape = PartialShape::unknown()});
  }
  return types;
}

void set_output(const OrtShapeInferContext* node, size_t index, DType dtype,
                const PartialShape& shape) {
  std::vector<int64_t> numbers;
  std::vector<std::string> names;
  for (const Size& size : shape.sizes()) {
    numbers.push_back(size.is_known() ? size.value() : -1);
    names.push_back(size.is_known() ? "" : to_string(size));
  }
  const Ort::TensorTypeAndShapeInfo type(element_type_of(dtype), numbers, &names);
  Ort::ThrowOnError(Ort::GetApi().ShapeInferContext_SetOutputTypeShape(node, index, type));
}

}  // namespace

size_t fixed_output_count(const Schema& schema) {
  return std::ranges::count_if(schema.outputs,
                               [](const Slot& slot) { return !slot.optional && !slot.variadic; });
}

std::vector<DType> constant_dtypes(const Runtime& runtime, const Operator& op) {
  const Schema& schema = op.schema();
  const size_t count = fixed_output_count(schema);
  std::vector<DType> dtypes;
  const auto note = [&](const std::vector<Tensor>& outputs) {
    for (size_t index = 0; index < std::min(count, outputs.size()); ++index) {
      if (index == dtypes.size()) {
        dtypes.push_back(outputs[index].dtype());
      } else if (dtypes[index] != outputs[index].dtype()) {
        dtypes[index] = DType::unknown;
      }
    }
  };

  for (const DType dtype : sdk::kDTypes) {
    if (may_choose_dtype(schema) || dtypes == std::vector(count, DType::unknown)) {
      break;
    }
    for (const bool has_optional : {false, true}) {
      note(try_call(runtime, op, inputs_like(schema, dtype, has_optional), {}, std::nullopt));
    }
  }
  dtypes.resize(count, DType::unknown);
  return dtypes;
}

void infer_outputs(const Runtime& runtime, const Operator& op, std::span<const DType> constant,
                   const OrtShapeInferContext* node) {
  const Attributes attributes = attributes_of(runtime, op.schema(), node);
  const std::vector<ValueType> types = input_types(node);
  const auto outputs_without_ranks_up_to = [&](int64_t rank) {
    std::vector<ValueType> known = types;
    for (ValueType& type : known) {
      if (type.shape.has_rank() && std::ssize(type.shape.sizes()) <= rank) {
        type.shape = PartialShape::unknown();
      }
    }
    return most_outputs(runtime, op, known, attributes);
  };

  // ONNX Runtime shows an unknown rank as rank 0. After a conflict of shapes, the model still needs
  // the dtypes to load as far as the kernel.
  std::vector<Tensor> outputs = outputs_without_ranks_up_to(0);
  if (outputs.empty()) {
    outputs = outputs_without_ranks_up_to(sdk::kMaxRank);
  }

  // The first output that the node lacks ends this with an error. Where it would not, the model has
  // to declare the outputs that a node may lack.
  if (!host_checks_output_index()) {
    outputs.resize(std::min(outputs.size(), fixed_output_count(op.schema())));
  }
  for (size_t index = 0; index < outputs.size(); ++index) {
    const DType dtype = outputs[index].dtype();
    if (const PartialShape shape = outputs[index].partial_shape(); shape.has_rank()) {
      set_output(node, index, dtype, shape);
    } else if (const bool is_declared = index < constant.size() && constant[index] == dtype;
               !is_declared && dtype != default_dtype(op.schema(), types, index)) {
      set_output(node, index, dtype,
                 likely_shape(most_outputs(runtime, op, types, attributes), index));
    }
  }
}

}  // namespace tenon::ort
