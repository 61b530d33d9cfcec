#include "dispatch/dispatcher.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/limits.hpp"
#include "base/scratch.hpp"
#include "call/abstract_call.hpp"
#include "call/direct_body.hpp"
#include "call/kernel.hpp"
#include "call/view.hpp"
#include "device/runtime_state.hpp"
#include "dispatch/precedents.hpp"
#include "dispatch/tensor_builder.hpp"
#include "graph/graph_state.hpp"
#include "tensor/bools.hpp"
#include "tensor/transfer.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

bool is_shape_arithmetic(const Call& call) {
  bool has_data = false;
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    const TenonTensor* input = call.inputs[index];
    if (input != nullptr && !call.op.input_slot(index).contents) {
      if (!state_of(*input).device->is_host() || !is_small_integers(*input)) {
        return false;
      }
      has_data = true;
    }
  }
  return has_data;
}

/// The inputs of a call once any was converted or moved, and the tensors that stand in.
struct Substitutes {
  SmallVector<const TenonTensor*> inputs;
  SmallVector<Tensor, 4> tensors;
};

/// Carries out one call. What it keeps is on the stack, unless the call is a wide one.
class Dispatcher {
 public:
  Dispatcher(const Call& call, std::span<Tensor> results)
      : op_(call.op),
        call_(call),
        device_(&device_for(call)),
        results_(results),
        outputs_(results.size()),
        operands_(make_operands(call.attributes, call.inputs, span_of(outputs_))) {
    for (size_t index = 0; index < results.size(); ++index) {
      auto* output = new TensorState(*device_);
      results[index] = Access::adopt(output);
      outputs_[index] = output;
    }
  }

  void run() {
    const Scratch<TenonDType> converted(call_.inputs.size());
    if (run_dtype_hook(op_, operands_, converted.data())) [[unlikely]] {
      convert_inputs(converted.data());
    }
    infer_shapes();
    if (call_.setting.device != nullptr && call_.setting.device != device_) [[unlikely]] {
      reconsider_host();
    }

    if (is_closed_ && is_void_ && !runs_for_empty_outputs(op_, call_.attributes)) [[unlikely]] {
      allocate_outputs(*device_);
      return;
    }
    if (op_.schema.has_view && is_closed_ && try_view()) {
      return;
    }
    for (size_t index = 0; index < call_.inputs.size(); ++index) {
      settle_input(index);
    }
    if (!try_kernels(*device_) && !try_decomposition()) {
      fall_back();
    }
  }

 private:
  [[nodiscard]] TensorState& input(size_t index) const {
    return state_of(*operands_.inputs[index]);
  }
  [[nodiscard]] TensorState& output(size_t index) const { return state_of(*outputs_[index]); }

  [[gnu::noinline]] void replace_input(size_t index, Tensor tensor) {
    if (!substitutes_) {
      substitutes_.emplace().inputs.assign(call_.inputs.begin(), call_.inputs.end());
      operands_.inputs = substitutes_->inputs.data();
    }
    substitutes_->inputs[index] = &state_of(tensor);
    substitutes_->tensors.push_back(std::move(tensor));
  }

  void place_input(size_t index, DeviceState& device, bool dense) {
    TensorState& tensor = input(index);
    if (tensor.device != &device || (dense && !tensor.is_dense())) [[unlikely]] {
      replace_input(index, placed(tensor, device, dense));
    }
  }

  /// It is not for a view's source, which must stay shared whatever bytes it holds.
  void settle_input(size_t index) {
    if (call_.inputs[index] != nullptr && has_foreign_bools(input(index)) &&
        !op_.input_slot(index).shape_only) [[unlikely]] {
      replace_input(index, with_plain_bools(input(index)));
    }
  }

  /// The shapes are checked first, so that no kernel runs for a call that is wrong.
  [[gnu::noinline]] void convert_inputs(const TenonDType* converted) {
    AbstractCall trial(op_, call_.attributes, call_.inputs, results_.size());
    trial.infer_dtypes();
    trial.infer_shapes();

    for (size_t index = 0; index < call_.inputs.size(); ++index) {
      const TenonTensor* given = call_.inputs[index];
      if (given != nullptr && given->dtype != converted[index]) {
        replace_input(index, op_.input_slot(index).shape_only
                                 ? make_shell(*device_, trial.input(index))
                                 : convert(*given, converted[index], call_.setting, dispatch));
      }
    }
  }

  void infer_shapes() {
    const Scratch<std::array<TenonDim, kMaxRank>, 2> dims(outputs_.size());
    for (size_t index = 0; index < outputs_.size(); ++index) {
      outputs_[index]->shape = dims[index].data();
    }

    is_closed_ = op_.has_contents_inputs ? infer_shapes_from_contents()
                                         : run_shape_hook(op_, operands_, nullptr, nullptr);
    if (!is_closed_ && !op_.schema.data_dependent) [[unlikely]] {
      reject("an attribute holds an unknown size that nothing determines");
    }

    for (size_t index = 0; index < outputs_.size(); ++index) {
      TensorState& tensor = output(index);
      is_void_ = is_void_ && is_empty(tensor);
      if (tensor.rank == TENON_RANK_UNKNOWN) [[unlikely]] {
        tensor.shape = nullptr;
      } else {
        tensor.set_shape(sizes_of(tensor));
      }
    }
  }

  [[gnu::noinline]] bool infer_shapes_from_contents() {
    Contents contents(call_.inputs.size());
    for (size_t index = 0; index < call_.inputs.size(); ++index) {
      if (call_.inputs[index] != nullptr && op_.input_slot(index).contents) {
        place_input(index, device_->runtime().host(), true);
        settle_input(index);
        contents.read(index, input(index), true);
      }
    }
    return run_shape_hook(op_, operands_, contents.data(), nullptr);
  }

  /// A few integers may also be the seed or the value of a large result, which is no shape.
  [[gnu::noinline]] void reconsider_host() {
    const auto is_large = [](const TenonTensor* one) { return !is_small_integers(*one); };
    if (is_closed_ && !op_.schema.on_host && std::ranges::any_of(outputs_of(operands_), is_large)) {
      device_ = call_.setting.device;
    }
  }

  void allocate_outputs(DeviceState& device) {
    for (size_t index = 0; index < outputs_.size(); ++index) {
      output(index).device = &device;
      if (is_closed_ || is_concrete(output(index))) {
        output(index).allocate();
      }
    }
  }

  [[gnu::noinline]] bool try_view() {
    auto offsets = run_view_hook(op_, operands_);
    if (!offsets && !input(0).is_dense()) {
      place_input(0, *input(0).device, true);
      offsets = run_view_hook(op_, operands_);
    }

    for (size_t index = 0; offsets && index < outputs_.size(); ++index) {
      output(index).device = input(0).device;
      output(index).share(input(0), (*offsets)[index]);
    }
    return offsets.has_value();
  }

  bool try_kernels(DeviceState& device) {
    const int revision = op_.revision_of(operands_);
    const Choices& choices = op_.choices();
    const auto& candidates = choices.by_dtype[op_.key_dtype(operands_)];

    // A kernel may decline for more than dtypes and shapes, so what follows one is no precedent.
    bool is_first_choice = true;
    for (size_t place = 0; place < candidates.size(); ++place) {
      const Implementation& candidate = *candidates[place];
      if (!serves(candidate, device.kind(), revision)) {
        continue;
      }

      if (candidate.is_body && try_direct_body(candidate, device)) {
        if (is_first_choice && !substitutes_) {
          set_precedent(call_, choices, place, output(0));
        }
        return true;
      }
      if (candidate.is_body ? try_group_of_one(candidate, device)
                            : try_kernel(candidate, device, nullptr)) {
        return true;
      }
      is_first_choice = false;
    }
    return false;
  }

  bool try_direct_body(const Implementation& body, DeviceState& device) {
    const Inputs inputs = inputs_of(operands_);
    const auto is_there = [&device](const TenonTensor* one) {
      return state_of(*one).device == &device;
    };
    if (!is_closed_ || !DirectBody::fits(device, body.body, inputs, output(0)) ||
        !std::ranges::all_of(inputs, is_there)) {
      return false;
    }

    allocate_outputs(device);
    DirectBody(body.body, call_.attributes, inputs, output(0)).run();
    return true;
  }

  [[gnu::noinline]] bool try_group_of_one(const Implementation& body, DeviceState& device) {
    const Scratch<int32_t> operands(call_.inputs.size());
    std::iota(operands.data(), operands.data() + operands.size(), 0);
    const TenonGroupStep step =
        group_step(op_, body, call_.attributes, outputs_[0]->dtype, operands.data());
    const TenonGroupStep* steps = &step;
    const TenonGroup group{.struct_size = sizeof(TenonGroup), .step_count = 1, .steps = &steps};
    return try_kernel(body, device, &group);
  }

  [[gnu::noinline]] bool try_kernel(const Implementation& implementation, DeviceState& device,
                                    const TenonGroup* group) {
    Kernel kernel(implementation, device, group);
    for (size_t index = 0; index < call_.inputs.size(); ++index) {
      const Slot& slot = op_.input_slot(index);
      if (call_.inputs[index] != nullptr && !slot.contents && !slot.shape_only) {
        place_input(index, device, !kernel.takes_strides());
      }
    }
    if (!kernel.prepare(operands_, 0, call_.setting.cancellation)) {
      return false;
    }

    allocate_outputs(device);
    using Phase = KernelCall::Phase;
    KernelCall running(kernel, operands_,
                       is_closed_ ? Phase::running : Phase::running_with_open_outputs,
                       call_.setting.cancellation);
    Tensor workspace;
    if (kernel.workspace_bytes() > 0) {
      workspace = make_aligned_bytes(device, kernel.workspace_bytes());
      running.workspace = state_of(workspace).data;
    }
    running.run();

    for (size_t index = 0; !is_closed_ && index < outputs_.size(); ++index) {
      if (!is_concrete(output(index))) {
        blame_plugin("its kernel did not allocate output '{}'", op_.output_slot(index).name);
      }
    }
    return true;
  }

  [[gnu::noinline]] bool try_decomposition() {
    Setting inner = call_.setting;
    inner.device = device_;
    const Call placed_call{.op = op_,
                           .attributes = call_.attributes,
                           .inputs = inputs_of(operands_),
                           .setting = inner};
    if (!op_.schema.has_decomposition ||
        !run_decomposition(placed_call, results_, Reporting::none)) {
      return false;
    }

    for (Tensor& result : results_) {
      result = placed(state_of(with_elements(result)), *device_, false);
      if (state_of(result).references > 1) {
        result = make_view(state_of(result), state_of(result), 0);
      }
    }
    return true;
  }

  [[gnu::noinline]] void fall_back() {
    RuntimeState& runtime = device_->runtime();
    const std::string lack = format("no kernel on {} takes this call in {}", device_->kind().name,
                                    name_of(static_cast<DType>(op_.key_dtype(operands_))));
    if (device_->is_host() || runtime.options().strict_placement || !try_kernels(runtime.host())) {
      raise(ErrorCode::unsupported, "{}{}", lack,
            !device_->is_host() && runtime.options().strict_placement
                ? ", and strict placement forbids running it on the host"
                : "");
    }

    runtime.warn_once(
        format("{}: {}, so it runs on {}", op_.schema.name, lack, runtime.host().name()));
    for (Tensor& result : results_) {
      result = placed(state_of(result), *device_, false);
    }
  }

  const OperatorState& op_;
  const Call& call_;
  DeviceState* device_;
  std::span<Tensor> results_;
  Scratch<TenonTensor*, 2> outputs_;
  TenonOperands operands_;
  std::optional<Substitutes> substitutes_;

  /// Whether every output's shape is known, and whether every output is empty.
  bool is_closed_ = true;
  bool is_void_ = true;
};

/// Makes a call again, with the elements that its stand-ins stand for.
[[gnu::noinline]] void dispatch_with_elements(const Call& call, std::span<Tensor> outputs) {
  SmallVector<Tensor> tensors;
  SmallVector<const TenonTensor*> inputs;
  for (const TenonTensor* input : call.inputs) {
    const Tensor given = input == nullptr ? Tensor() : share_handle(state_of(*input));
    inputs.push_back(Access::state(tensors.emplace_back(with_resident_elements(given))));
  }
  dispatch({.op = call.op,
            .attributes = call.attributes,
            .inputs = span_of(inputs),
            .setting = call.setting},
           outputs);
}

[[gnu::noinline]] void dispatch_anew(const Call& call, std::span<Tensor> outputs) {
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    const TenonTensor* input = call.inputs[index];
    if (input == nullptr || !state_of(*input).is_shell() || call.op.input_slot(index).shape_only)
        [[likely]] {
      continue;
    }
    if (!state_of(*input).is_stand_in()) {
      blame_plugin("input '{}' has a shape but no elements: a gradient must declare what it saves",
                   call.op.input_slot(index).name);
    }
    if (!only_runs_subgraphs(call.op) || call.op.input_slot(index).contents) {
      dispatch_with_elements(call, outputs);
      return;
    }
  }
  Dispatcher(call, outputs).run();
}

}  // namespace

bool only_runs_subgraphs(const OperatorState& op) {
  return op.choices().all.empty() && !op.schema.has_view &&
         std::ranges::count(op.schema.attributes, AttributeKind::graph, &AttributeSchema::kind) > 0;
}

bool runs_for_empty_outputs(const OperatorState& op, AttributeSlots attributes) {
  return has_side_effects(op, attributes) || only_runs_subgraphs(op);
}

DeviceState& device_for(const Call& call) {
  DeviceState& host = call.op.plugin.runtime->host();
  if (call.op.schema.on_host) {
    return host;
  }
  if (DeviceState* device = call.setting.device) {
    return device->is_host() || is_shape_arithmetic(call) ? host : *device;
  }

  for (size_t index = 0; index < call.inputs.size(); ++index) {
    const TenonTensor* input = call.inputs[index];
    if (input != nullptr && state_of(*input).device != &host && !call.op.input_slot(index).contents)
        [[unlikely]] {
      return *state_of(*input).device;
    }
  }
  return host;
}

Tensor convert(const TenonTensor& input, TenonDType dtype, const Setting& setting, Caller caller) {
  const OperatorState& converter = state_of(input).device->runtime().converter();
  TenonAttribute target =
      blank_attribute(converter.schema.attributes[0].name.c_str(), TENON_ATTRIBUTE_DTYPE);
  target.integer = dtype;

  const std::array<const TenonAttribute*, 1> attributes = {&target};
  const std::array<const TenonTensor*, 1> inputs = {&input};
  Tensor converted;
  caller({.op = converter, .attributes = attributes, .inputs = inputs, .setting = setting},
         std::span(&converted, 1));
  return converted;
}

Tensor with_plain_bools(TensorState& tensor) {
  if (!may_have_odd_bools(tensor)) {
    return share_handle(tensor);
  }
  if (tensor.device->is_host()) {
    return copy_on(tensor, *tensor.device);
  }

  const Tensor bytes = make_view(tensor, tensor, 0);
  state_of(bytes).dtype = TENON_UINT8;
  return convert(state_of(bytes), TENON_BOOL, {}, dispatch);
}

void dispatch(const Call& call, std::span<Tensor> outputs) {
  if (!call.op.schema.elementwise || !follow_precedent(call, outputs)) {
    dispatch_anew(call, outputs);
  }
}

}  // namespace tenon::detail
