#include "call/abstract_call.hpp"

#include <algorithm>

namespace tenon::detail {

AbstractCall::AbstractCall(const OperatorState& op, AttributeSlots attributes, Inputs inputs,
                           size_t outputs)
    : contents(inputs.size()),
      op_(op),
      input_types_(inputs.size()),
      output_types_(outputs, boost::container::default_init),
      inputs_(inputs.size(), nullptr) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (const TenonTensor* input = inputs[index]) {
      input_types_[index] = type_header(input->dtype, input->rank, input->shape);
      inputs_[index] = &input_types_[index];
    }
  }
  for (Output& output : output_types_) {
    output.type = type_header(TENON_DTYPE_UNKNOWN, TENON_RANK_UNKNOWN, output.dims.data());
    outputs_.push_back(&output.type);
  }
  operands_ = make_operands(attributes, span_of(inputs_), span_of(outputs_));
}

void AbstractCall::infer_dtypes() {
  const auto is_unknown = [](const TenonTensor* input) {
    return input != nullptr && input->dtype == TENON_DTYPE_UNKNOWN;
  };
  if (std::ranges::any_of(inputs_, is_unknown)) {
    return;
  }

  SmallVector<TenonDType> converted(inputs_.size());
  run_dtype_hook(op_, operands_, converted.data());
  for (size_t index = 0; index < converted.size(); ++index) {
    input_types_[index].dtype = converted[index];
  }
}

bool AbstractCall::infer_shapes(ShapeListener* listener) {
  return run_shape_hook(op_, operands_, contents.data(), listener);
}

}  // namespace tenon::detail
