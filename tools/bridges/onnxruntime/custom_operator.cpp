#include "custom_operator.hpp"

#include <algorithm>
#include <limits>

#include "attributes.hpp"
#include "graph_kernel.hpp"
#include "inference.hpp"

namespace tenon::ort {
namespace {

std::string input_name(const Schema& schema, size_t index) {
  const Slot& slot = schema.inputs[std::min(index, schema.inputs.size() - 1)];
  return slot.variadic ? slot.name + "[" + std::to_string(index) + "]" : slot.name;
}

void require_expressible(const Schema& schema) {
  const auto graph =
      std::ranges::find(schema.attributes, AttributeKind::graph, &AttributeSchema::kind);
  if (graph != schema.attributes.end()) {
    throw Error(ErrorCode::unsupported,
                "unsupported in ONNX Runtime: " + schema.name + ", whose attribute '" +
                    graph->name + "' is a graph, which a custom operator cannot be given");
  }
}

/// The node as a graph of one call, so that its kernel is prepared, and packs constant inputs.
std::unique_ptr<GraphKernel> make_kernel(const Runtime& runtime, const Operator& op,
                                         const Ort::ConstKernelInfo& node) {
  require_expressible(op.schema());
  GraphBuilder builder(runtime);
  std::vector<Tensor> inputs(node.GetInputCount());
  std::vector<size_t> places;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (node.GetInputName(index).empty()) {
      continue;
    }

    const std::string name = input_name(op.schema(), index);
    const std::string holder = "input '" + name + "' of " + op.name();
    int is_constant = 0;
    if (const auto value = node.GetTensorConstantInput(index, &is_constant); is_constant != 0) {
      inputs[index] = builder.constant(tensor_over(runtime, value, holder));
    } else {
      const Ort::TypeInfo type = node.GetInputTypeInfo(index);
      inputs[index] = builder.input(
          name, dtype_from(type.GetTensorTypeAndShapeInfo().GetElementType(), holder));
      places.push_back(index);
    }
  }

  const std::vector<Tensor> outputs =
      builder.add(op, inputs, attributes_of(runtime, op.schema(), node),
                  {.output_count = static_cast<int>(node.GetOutputCount())}, node.GetNodeName());
  for (size_t index = 0; index < outputs.size(); ++index) {
    builder.output("output " + std::to_string(index), outputs[index]);
  }
  return std::make_unique<GraphKernel>(builder.finish(), std::move(places));
}

}  // namespace

CustomOperator::CustomOperator(const Runtime& runtime, const Operator& op)
    : OrtCustomOp{}, runtime_(runtime), op_(op), constant_dtypes_(constant_dtypes(runtime, op)) {
  version = ORT_API_VERSION;
  GetName = [](const OrtCustomOp* self) {
    const std::string& name = of(self).op_.name();
    return name.c_str() + (name.rfind('.') + 1);
  };
  GetStartVersion = [](const OrtCustomOp* self) { return of(self).op_.schema().version; };
  GetEndVersion = [](const OrtCustomOp*) { return std::numeric_limits<int>::max(); };
  GetExecutionProviderType = [](const OrtCustomOp*) -> const char* { return nullptr; };
  describe_slots();

  InferOutputShapeFn = [](const OrtCustomOp* self, OrtShapeInferContext* node) -> OrtStatus* {
    // ONNX Runtime would neither read a status nor free it.
    const Ort::Status ignored(guarded(
        [&] { infer_outputs(of(self).runtime_, of(self).op_, of(self).constant_dtypes_, node); }));
    return nullptr;
  };
  CreateKernelV2 = [](const OrtCustomOp* self, const OrtApi*, const OrtKernelInfo* node,
                      void** kernel) {
    return guarded([&] {
      *kernel = make_kernel(of(self).runtime_, of(self).op_, Ort::ConstKernelInfo(node)).release();
    });
  };
  KernelComputeV2 = [](void* kernel, OrtKernelContext* context) {
    return guarded([&] { static_cast<GraphKernel*>(kernel)->run(context); });
  };
  KernelDestroy = [](void* kernel) { delete static_cast<GraphKernel*>(kernel); };
}

/// Every type that can vary is left open, for the hooks to decide.
void CustomOperator::describe_slots() {
  GetInputTypeCount = [](const OrtCustomOp* self) { return of(self).op_.schema().inputs.size(); };
  GetOutputTypeCount = [](const OrtCustomOp* self) {
    const Schema& schema = of(self).op_.schema();
    return std::min(schema.outputs.size(), fixed_output_count(schema) + 1);
  };
  GetInputType = [](const OrtCustomOp*, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; };
  GetOutputType = [](const OrtCustomOp* self, size_t index) {
    const std::vector<DType>& dtypes = of(self).constant_dtypes_;
    return element_type_of(index < dtypes.size() ? dtypes[index] : DType::unknown);
  };
  GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };

  GetInputCharacteristic = [](const OrtCustomOp* self, size_t index) {
    const Slot& slot = of(self).op_.schema().inputs[index];
    return slot.variadic   ? INPUT_OUTPUT_VARIADIC
           : slot.optional ? INPUT_OUTPUT_OPTIONAL
                           : INPUT_OUTPUT_REQUIRED;
  };
  GetOutputCharacteristic = [](const OrtCustomOp* self, size_t index) {
    return index < fixed_output_count(of(self).op_.schema()) ? INPUT_OUTPUT_REQUIRED
                                                             : INPUT_OUTPUT_VARIADIC;
  };

  GetVariadicInputMinArity = [](const OrtCustomOp* self) {
    return of(self).op_.schema().inputs.back().optional ? 0 : 1;
  };
  GetVariadicOutputMinArity = [](const OrtCustomOp*) { return 0; };
  GetVariadicInputHomogeneity = [](const OrtCustomOp*) { return 0; };
  GetVariadicOutputHomogeneity = GetVariadicInputHomogeneity;
}

std::string CustomOperator::domain() const {
  const size_t dot = op_.name().rfind('.');
  return dot == std::string::npos ? "tenon" : op_.name().substr(0, dot);
}

}  // namespace tenon::ort
