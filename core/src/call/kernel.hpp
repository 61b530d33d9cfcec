#pragma once

#include <tenon/abi.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <vector>

#include "base/small_vector.hpp"
#include "call/hooks.hpp"
#include "device/device_state.hpp"

namespace tenon::detail {

/// Whether an implementation, listed under a call's key dtype, can run it on a device.
inline bool serves(const Implementation& implementation, const DeviceKind& device, int revision) {
  return implementation.device_kind == device.number && implementation.revision >= revision &&
         (!implementation.is_body || device.fusion.run != nullptr);
}

/// The implementations to try for a call on a device, in order.
SmallVector<const Implementation*> choices_for(const OperatorState& op,
                                               const TenonOperands& operands,
                                               const DeviceState& device);

/// One body as a step of a group.
inline TenonGroupStep group_step(const OperatorState& op, const Implementation& body,
                                 AttributeSlots attributes, TenonDType dtype,
                                 const int32_t* operands) {
  return {.struct_size = sizeof(TenonGroupStep),
          .dtype = dtype,
          .body = &body.body,
          .attribute_count = static_cast<int32_t>(attributes.size()),
          .operand_count = static_cast<int32_t>(op.input_names.size()),
          .attributes = attributes.data(),
          .operands = operands,
          .operand_names = op.input_names.data()};
}

/// A kernel on a device, with the state that it prepares for one set of shapes.
class Kernel {
 public:
  /// For a body it is the device's fusion kernel, and needs a `group`, which it borrows.
  Kernel(const Implementation& implementation, DeviceState& device, const TenonGroup* group)
      : definition_(implementation.is_body ? device.kind().fusion : implementation.opened_kernel()),
        plugin_(implementation.is_body ? *device.kind().plugin : *implementation.plugin),
        device_(device),
        group_(group) {}

  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;

  ~Kernel() {
    if (must_release_) {
      definition_.release(state_);
    }
  }

  /// Tells whether it accepts the call. The operands must be the states of tensors.
  bool prepare(const TenonOperands& operands, uint32_t flags, const Cancellation* cancellation) {
    return definition_.prepare == nullptr || call_prepare(operands, flags, cancellation);
  }

  [[nodiscard]] bool takes_strides() const { return has_flag(TENON_KERNEL_STRIDED); }
  [[nodiscard]] bool synchronizes() const { return has_flag(TENON_KERNEL_SYNCHRONIZES); }
  [[nodiscard]] int64_t workspace_bytes() const { return workspace_bytes_; }
  [[nodiscard]] const PluginState& plugin() const { return plugin_; }

  /// Whether it has packed an input, which it then does not read.
  [[nodiscard]] bool has_packed(size_t input) const {
    return std::ranges::count(packed_, input, &PackedInput::input) > 0;
  }

 private:
  friend class KernelCall;

  static constexpr size_t kInlineBytes = 256;

  struct alignas(TENON_ALIGNMENT) Block {
    std::array<std::byte, kInlineBytes> bytes;
  };

  struct PackedInput {
    size_t input;
    Tensor form;
  };

  [[nodiscard]] bool has_flag(uint64_t flag) const { return (definition_.flags & flag) != 0; }
  bool call_prepare(const TenonOperands& operands, uint32_t flags,
                    const Cancellation* cancellation);

  Block small_state_;
  const TenonKernelDef& definition_;
  const PluginState& plugin_;
  DeviceState& device_;
  const TenonGroup* group_;
  std::unique_ptr<Block[]> large_state_;
  void* state_ = nullptr;
  int64_t workspace_bytes_ = 0;
  bool must_release_ = false;

  /// Its call adds to them while it prepares.
  mutable std::vector<PackedInput> packed_;
};

/// The host's side of a kernel's call. A plan keeps one for each step, and runs it again and again.
class KernelCall : public TenonKernelCall {
 public:
  /// Which of the host's functions the kernel may use.
  enum class Phase : uint8_t { preparing, running, running_with_open_outputs };

  KernelCall(const Kernel& kernel, const TenonOperands& operands, Phase phase,
             const Cancellation* cancellation)
      : TenonKernelCall{.struct_size = sizeof(TenonKernelCall),
                        .flags = 0,
                        .context = &context_,
                        .operands = &operands,
                        .threads = kernel.device_.threads(),
                        .device = kernel.device_.handle(),
                        .stream = kernel.device_.stream(),
                        .state = kernel.state_,
                        .workspace_bytes = static_cast<uint64_t>(kernel.workspace_bytes_),
                        .workspace = nullptr,
                        .group = kernel.group_},
        context_(kernel.plugin_, kernel.definition_.data, cancellation),
        run_(kernel.definition_.run),
        kernel_(kernel),
        phase_(phase) {}

  static KernelCall& of(TenonKernelCall* call) { return *static_cast<KernelCall*>(call); }

  void run() { context_.require_success(run_(this)); }

  const void* pack(int input, const char* key, uint64_t bytes, TenonPacker packer, void* closure,
                   TenonUnpacker unpacker);
  void allocate_output(int output, int rank, const int64_t* shape);
  [[nodiscard]] DeviceState& owner() const { return kernel_.device_; }

 private:
  Context context_;
  TenonStatus (*run_)(TenonKernelCall*);
  const Kernel& kernel_;
  Phase phase_;
};

/// Memory with the alignment that the ABI promises kernels.
Tensor make_aligned_bytes(DeviceState& device, int64_t bytes);

/// Fills in the host's functions that kernels use.
void connect_kernel_functions(TenonHost& host);

}  // namespace tenon::detail
