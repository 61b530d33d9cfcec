#include <tenon/core/operator.hpp>

#include "call/diagnosis.hpp"
#include "dispatch/gradient.hpp"
#include "dispatch/invoke.hpp"
#include "dispatch/tensor_builder.hpp"

namespace tenon {

const Schema& Operator::schema() const { return state_->schema; }

std::vector<KernelInfo> Operator::kernels() const {
  std::vector<KernelInfo> infos;
  for (const detail::Implementation* offered : state_->choices().all) {
    infos.push_back(offered->info());
  }
  return infos;
}

std::vector<Tensor> Operator::operator()(std::span<const Tensor> inputs,
                                         const Attributes& attributes,
                                         const CallOptions& options) const {
  const detail::HostArguments arguments(*state_, inputs, attributes, options);
  std::vector<Tensor> outputs(arguments.output_count());
  detail::invoke(arguments.call(), outputs);

  for (Tensor& output : outputs) {
    if (options.device && !output.is_symbolic()) {
      output = output.to(*options.device);
    }
  }
  return outputs;
}

std::optional<std::vector<Tensor>> Operator::decompose(std::span<const Tensor> inputs,
                                                       const Attributes& attributes,
                                                       const CallOptions& options) const {
  const detail::HostArguments arguments(*state_, inputs, attributes, options);
  std::vector<Tensor> outputs(arguments.output_count());
  try {
    const bool has_run =
        schema().has_decomposition && detail::decompose_for_host(arguments.call(), outputs);
    return has_run ? std::optional(std::move(outputs)) : std::nullopt;
  } catch (...) {
    detail::rethrow_at(detail::site_of(*state_, arguments.call().inputs));
  }
}

std::vector<Tensor> Operator::gradient(const Record& call, std::span<const Tensor> output_gradients,
                                       const std::vector<bool>& wanted,
                                       const Cancellation& cancellation) const {
  const auto gradients =
      try_gradient(*this, call, output_gradients, wanted, {.cancellation = cancellation});
  if (!gradients) {
    throw_declined_gradient(*this, call);
  }
  return *gradients;
}

std::optional<std::vector<Tensor>> try_gradient(const Operator& op, const Operator::Record& call,
                                                std::span<const Tensor> output_gradients,
                                                const std::vector<bool>& wanted,
                                                const HookOptions& options) {
  const detail::OperatorState& state = detail::Access::state(op);
  const CallOptions call_options{.output_count = static_cast<int>(call.outputs.size()),
                                 .cancellation = options.cancellation};
  const detail::HostArguments arguments(state, call.inputs, call.attributes, call_options);
  try {
    auto gradients =
        detail::run_gradient(arguments.call(), call.outputs, output_gradients, wanted, options);
    if (gradients) {
      gradients->resize(call.inputs.size());
    }
    return gradients;
  } catch (...) {
    detail::rethrow_at(detail::site_of(state, arguments.call().inputs));
  }
}

void throw_declined_gradient(const Operator& op, const Operator::Record& call) {
  const detail::OperatorState& state = detail::Access::state(op);
  const CallOptions options{.output_count = static_cast<int>(call.outputs.size())};
  const detail::HostArguments arguments(state, call.inputs, call.attributes, options);
  const bool is_traced = detail::trace_of(arguments.call().inputs) != nullptr;
  try {
    detail::raise(ErrorCode::unsupported, "its gradient declines this call{}",
                  is_traced ? ": it needs a rank, size or element that is not known yet" : "");
  } catch (...) {
    detail::rethrow_at(detail::site_of(state, arguments.call().inputs));
  }
}

}  // namespace tenon
