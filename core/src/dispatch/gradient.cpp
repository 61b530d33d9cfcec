#include "dispatch/gradient.hpp"

#include "call/abstract_call.hpp"
#include "dispatch/gradient_builder.hpp"
#include "dispatch/invoke.hpp"

namespace tenon::detail {
namespace {

/// What a gradient sees of an operand: only the type of one that it did not save. A hook that reads
/// more then fails at once, and not only where a recorder has dropped the elements.
Tensor shown(TensorState& operand, const Slot& slot, TenonDType dtype, const Setting& setting) {
  if (slot.saved || operand.is_symbolic()) {
    return operand.dtype == dtype ? share_handle(operand)
                                  : convert(operand, dtype, setting, invoke);
  }
  return make_shell(*operand.device, type_header(dtype, operand.rank, operand.shape));
}

void check_output_gradient(const Slot& slot, const Tensor& output, const Tensor& gradient) {
  if (!sdk::kFloats.contains(dtype_of(state_of(output)))) {
    return;
  }
  if (!gradient) {
    reject("output '{}' is given no gradient", slot.name);
  }
  if (!fits(state_of(gradient), state_of(output))) {
    reject("the gradient of output '{}' must be {}, but is {}", slot.name,
           type_text(state_of(output)), type_text(state_of(gradient)));
  }
}

}  // namespace

std::optional<std::vector<Tensor>> run_gradient(const Call& call, std::span<const Tensor> outputs,
                                                std::span<const Tensor> output_gradients,
                                                const std::vector<bool>& wanted,
                                                const HookOptions& options) {
  const OperatorState& op = call.op;
  if (!op.schema.has_gradient) {
    raise(ErrorCode::unsupported, "it has no gradient");
  }
  if (output_gradients.size() != outputs.size()) {
    reject("{} gradients are given for {} outputs", output_gradients.size(), outputs.size());
  }

  SmallVector<const TenonTensor*> everything(call.inputs.begin(), call.inputs.end());
  for (size_t index = 0; index < outputs.size(); ++index) {
    check_output_gradient(op.output_slot(index), outputs[index], output_gradients[index]);
    everything.push_back(&state_of(outputs[index]));
    everything.push_back(Access::state(output_gradients[index]));
  }
  Trace* trace = trace_of(span_of(everything));

  const Setting setting{.device = state_of(outputs[0]).device};
  Context context(op.plugin, op.hooks.data, &options.cancellation);
  GradientBuilder builder(context, setting, trace, options);

  AbstractCall typed(op, call.attributes, call.inputs, outputs.size());
  typed.infer_dtypes();
  SmallVector<TenonValue> inputs(call.inputs.size(), 0);
  SmallVector<uint8_t> asked(call.inputs.size(), 0);
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (const TenonTensor* input = call.inputs[index]) {
      inputs[index] = builder.add(
          shown(state_of(*input), op.input_slot(index), typed.input(index).dtype, setting));
      asked[index] = index < wanted.size() && wanted[index] ? 1 : 0;
    }
  }

  SmallVector<TenonValue> own_outputs;
  SmallVector<TenonValue> upstream;
  for (size_t index = 0; index < outputs.size(); ++index) {
    TensorState& output = state_of(outputs[index]);
    own_outputs.push_back(builder.add(shown(output, op.output_slot(index), output.dtype, setting)));
    upstream.push_back(builder.add(output_gradients[index]));
  }

  const TenonNode node = show_node(op, call.attributes, span_of(inputs), span_of(own_outputs));
  SmallVector<TenonValue> results(inputs.size(), 0);
  TenonBuildCall hook_call = builder.make_call(node, span_of(results), trace == nullptr);
  hook_call.output_gradients = upstream.data();
  hook_call.wanted = asked.data();
  SmallVector<uint8_t> reached(options.reached.begin(), options.reached.end());
  reached.resize(outputs.size(), 1);
  hook_call.reached = reached.data();
  if (!context.succeeded(op.hooks.gradient(&hook_call))) {
    return std::nullopt;
  }

  std::vector<Tensor> gradients(inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    gradients[index] = builder.tensor(asked[index] != 0 ? results[index] : 0);
    if (gradients[index] && !state_of(gradients[index]).is_symbolic() &&
        state_of(gradients[index]).is_shell()) {
      blame_plugin("its gradient returns a value that it did not save");
    }
  }
  return gradients;
}

}  // namespace tenon::detail
