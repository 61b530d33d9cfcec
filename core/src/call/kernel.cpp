#include "call/kernel.hpp"

#include <algorithm>
#include <tenon/core/inspector.hpp>

#include "base/limits.hpp"
#include "base/strings.hpp"
#include "call/cancellable_loop.hpp"
#include "plugin/plugin_set.hpp"
#include "tensor/derived_forms.hpp"
#include "tensor/tensor_state.hpp"
#include "tensor/weight.hpp"

namespace tenon::detail {
namespace {

int64_t checked_bytes(uint64_t bytes) {
  if (bytes > uint64_t{INT64_MAX} / 2) {
    raise(ErrorCode::out_of_memory, "out of memory: its kernel asks for {} bytes", bytes);
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace

SmallVector<const Implementation*> choices_for(const OperatorState& op,
                                               const TenonOperands& operands,
                                               const DeviceState& device) {
  SmallVector<const Implementation*> serving;
  const int revision = op.revision_of(operands);
  for (const Implementation* candidate : op.choices().by_dtype[op.key_dtype(operands)]) {
    if (serves(*candidate, device.kind(), revision)) {
      serving.push_back(candidate);
    }
  }
  return serving;
}

bool Kernel::call_prepare(const TenonOperands& operands, uint32_t flags,
                          const Cancellation* cancellation) {
  state_ = &small_state_;
  if (definition_.state_bytes > kInlineBytes) {
    large_state_ = std::make_unique_for_overwrite<Block[]>(
        (definition_.state_bytes + kInlineBytes - 1) / kInlineBytes);
    state_ = large_state_.get();
  }

  KernelCall call(*this, operands, KernelCall::Phase::preparing, cancellation);
  call.flags = flags;
  const TenonStatus status = definition_.prepare(&call);
  must_release_ = status == TENON_OK && definition_.release != nullptr;
  if (!Context::of(call.context).succeeded(status)) {
    return false;
  }
  workspace_bytes_ = checked_bytes(call.workspace_bytes);
  return true;
}

const void* KernelCall::pack(int input, const char* key, uint64_t bytes, TenonPacker packer,
                             void* closure, TenonUnpacker unpacker) {
  if (phase_ != Phase::preparing || input < 0 || input >= operands->input_count ||
      operands->inputs[input] == nullptr || !state_of(*operands->inputs[input]).is_constant()) {
    blame_plugin("a kernel may pack only a constant input, and only while it prepares");
  }

  if (const auto& inspector = kernel_.plugin_.owner->options().inspector) {
    inspector->observe_packing(input);
  }

  TensorState& constant = state_of(*operands->inputs[input]);
  Digest form;
  form.add_address(&kernel_.plugin_).add_address(&owner()).add_text(text_or_empty(key)).add(bytes);
  const Tensor packed = DerivedForms::get(constant, form, [&] {
    Tensor memory = make_aligned_bytes(owner(), checked_bytes(bytes));
    const Tensor source = with_elements(share_handle(constant));
    context_.require_success(packer(closure, &state_of(source), state_of(memory).data));
    return memory;
  });
  kernel_.packed_.push_back({.input = static_cast<size_t>(input), .form = packed});

  if (unpacker != nullptr && constant.is_stand_in()) {
    constant.extras->weight->remember(constant, packed, unpacker);
    constant.extras->weight->let_go();
  }
  return state_of(packed).data;
}

void KernelCall::allocate_output(int output, int rank, const int64_t* shape) {
  if (phase_ != Phase::running_with_open_outputs || output < 0 ||
      output >= operands->output_count || rank < 0 || rank > kMaxRank) {
    // A kernel cannot tell whether its hook found the shape, so it may ask for the one it has.
    const bool repeats =
        phase_ == Phase::running && output >= 0 && output < operands->output_count && rank >= 0 &&
        std::ranges::equal(sizes_of(*operands->outputs[output]), Sizes(shape, rank));
    if (repeats) {
      return;
    }
    blame_plugin("its kernel allocates output {}, which its shape hook did not leave open", output);
  }

  TensorState& tensor = state_of(*operands->outputs[output]);
  const TenonTensor asked = type_header(tensor.dtype, rank, shape);
  static_cast<void>(bytes_of(asked));
  if (!fits(asked, tensor)) {
    blame_plugin("its kernel gives output {} the type {}, but its shape hook gave {}", output,
                 type_text(asked), type_text(tensor));
  }
  if (!is_concrete(tensor)) {
    tensor.set_shape(sizes_of(asked));
    tensor.allocate();
  }
}

Tensor make_aligned_bytes(DeviceState& device, int64_t bytes) {
  const int64_t beyond_inline = std::max<int64_t>(bytes, TensorState::kInlineBytes + 1);
  return make_tensor(device, DType::uint8, Sizes(&beyond_inline, 1));
}

void connect_kernel_functions(TenonHost& host) {
  host.pack = [](TenonKernelCall* call, int32_t input, const char* key, uint64_t bytes,
                 TenonPacker packer, void* closure, const void** packed) {
    return Context::of(call->context).serve([&] {
      *packed = KernelCall::of(call).pack(input, key, bytes, packer, closure, nullptr);
    });
  };
  host.pack_reversibly = [](TenonKernelCall* call, int32_t input, const char* key, uint64_t bytes,
                            TenonPacker packer, void* closure, TenonUnpacker unpacker,
                            const void** packed) {
    return Context::of(call->context).serve([&] {
      *packed = KernelCall::of(call).pack(input, key, bytes, packer, closure, unpacker);
    });
  };
  host.allocate_output = [](TenonKernelCall* call, int32_t output, int32_t rank,
                            const int64_t* shape) {
    return Context::of(call->context).serve([&] {
      KernelCall::of(call).allocate_output(output, rank, shape);
    });
  };
  host.parallel_for = [](TenonKernelCall* call, int64_t total, int64_t grain, TenonTask task,
                         void* closure) {
    Context& context = Context::of(call->context);
    return context.serve(
        [&] { run_loop(call->threads, total, grain, task, closure, context.cancellation); });
  };
  host.find_device_interface = [](TenonKernelCall* call, const char* name) {
    return KernelCall::of(call).owner().find_interface(name);
  };
}

}  // namespace tenon::detail
