#pragma once

#include <tenon/abi.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <string>
#include <tenon/sdk/context.hpp>
#include <tenon/sdk/tensor_view.hpp>
#include <tenon/sdk/threads.hpp>

namespace tenon::sdk {

/// What views and kernels have in common: operands of known sizes.
class TensorContext : public OperandContext {
 public:
  using OperandContext::OperandContext;

  [[nodiscard]] TensorView input(int index) const { return TensorView(raw_input(index)); }
  [[nodiscard]] TensorView output(int index) const { return TensorView(raw_output(index)); }

  /// The elements of an input that the hooks read, and that has at most one per axis.
  [[nodiscard]] Extents integers(int index) const {
    const TensorView tensor = input(index);
    Extents numbers;
    for (int64_t element = 0; element < tensor.count(); ++element) {
      numbers.push_back(tensor.item<int64_t>(element));
    }
    return numbers;
  }
};

/// What a view hook works with. It calls `set_view` for each output, or declines by not doing so.
class ViewContext : public TensorContext {
 public:
  explicit ViewContext(TenonViewCall& call)
      : TensorContext(call.context, *call.operands), call_(&call) {}

  /// Makes an output the part of input 0 with these strides and offset, both in elements.
  void set_view(int index, std::span<const int64_t> strides, int64_t offset = 0) {
    TenonTensor& view = raw_output(index);
    if (strides.size() != static_cast<size_t>(view.rank)) [[unlikely]] {
      throw Failure(TENON_PLUGIN_FAULT, "a view needs one stride for each axis of its output");
    }
    for (size_t axis = 0; axis < strides.size(); ++axis) {
      view.strides[axis] = strides[axis];
    }
    call_->offsets[index] = offset;
    ++view_count_;
  }

  [[nodiscard]] bool is_complete() const { return view_count_ == output_count(); }

 private:
  TenonViewCall* call_;
  int view_count_ = 0;
};

/// What both phases of a kernel get from their device.
class DeviceWorkContext : public TensorContext {
 public:
  explicit DeviceWorkContext(TenonKernelCall& call)
      : TensorContext(call.context, *call.operands), call_(&call) {}

  [[nodiscard]] Threads threads() const { return Threads::of(*call_); }

  /// Where to enqueue work: a cudaStream_t on CUDA.
  [[nodiscard]] void* stream() const { return call_->stream; }

  /// A table that the device shares with its kernels.
  template <typename Table>
  [[nodiscard]] const Table& device_interface(const char* name) const {
    const void* table = detail::host->find_device_interface(call_, name);
    if (table == nullptr) {
      unsupported("the device has no interface '", name, "'");
    }
    return *static_cast<const Table*>(table);
  }

  [[nodiscard]] TenonKernelCall& raw_call() const { return *call_; }

 private:
  TenonKernelCall* call_;
};

/// What a kernel's constructor works with: shapes and strides, but no data. It may `decline()`.
class PrepareContext : public DeviceWorkContext {
 public:
  using DeviceWorkContext::DeviceWorkContext;

  /// Whether the kernel will run many times, so that tuning may pay.
  [[nodiscard]] bool is_planned() const { return (raw_call().flags & TENON_CALL_PLANNED) != 0; }

  [[nodiscard]] bool is_constant(int input) const {
    return (raw_input(input).flags & TENON_TENSOR_CONSTANT) != 0;
  }

  /// Asks for device memory that each run gets to itself.
  void request_workspace(int64_t bytes) { raw_call().workspace_bytes = bytes; }

  /// The form of a constant input that `key` names. `packer(TensorView constant, void* packed)`
  /// makes it the first time. The kernel must not read that input when it runs.
  template <typename Packer>
  const void* pack(int input, const std::string& key, int64_t bytes, const Packer& packer) {
    return pack_with(input, key, bytes, packer, nullptr);
  }

  /// The same, for a form from which `kUnpack` writes the constant back bit for bit. The host then
  /// holds the weight only once. `kUnpack` must not throw.
  template <void (*kUnpack)(const void* packed, const TensorView& constant, Threads threads),
            typename Packer>
  const void* pack_reversibly(int input, const std::string& key, int64_t bytes,
                              const Packer& packer) {
    return pack_with(
        input, key, bytes, packer,
        [](const void* packed, const TenonTensor* constant, const TenonThreads* threads) {
          kUnpack(packed, TensorView(*constant), Threads(threads));
        });
  }

 private:
  template <typename Packer>
  const void* pack_with(int input, const std::string& key, int64_t bytes, const Packer& packer,
                        TenonUnpacker unpacker) {
    struct Closure {
      TenonContext* context;
      const Packer* packer;
    } closure{raw_context(), &packer};
    const TenonPacker call = [](void* opaque, const TenonTensor* constant, void* packed) {
      const auto* self = static_cast<const Closure*>(opaque);
      return detail::guarded(self->context,
                             [&] { (*self->packer)(TensorView(*constant), packed); });
    };

    const void* packed = nullptr;
    detail::check(
        unpacker == nullptr
            ? detail::host->pack(&raw_call(), input, key.c_str(), bytes, call, &closure, &packed)
            : detail::host_since(1).pack_reversibly(&raw_call(), input, key.c_str(), bytes, call,
                                                    &closure, unpacker, &packed));
    return packed;
  }
};

/// What a running kernel works with. Its outputs are dense, and not all of them are empty.
class KernelContext : public DeviceWorkContext {
 public:
  using DeviceWorkContext::DeviceWorkContext;

  /// The memory that the kernel's constructor asked for.
  template <typename T = std::byte>
  [[nodiscard]] T* workspace() const {
    return static_cast<T*>(raw_call().workspace);
  }

  /// Gives memory to an output whose shape depends on data.
  TensorView allocate_output(int index, std::span<const int64_t> shape) {
    detail::check(detail::host->allocate_output(&raw_call(), index,
                                                static_cast<int32_t>(shape.size()), shape.data()));
    return output(index);
  }
};

/// A kernel that needs no preparation.
using KernelFunction = void (*)(KernelContext&);

/// A kernel that is constructed once per set of shapes, and then runs on many threads at once.
template <typename Kernel>
concept PreparedKernel =
    requires(PrepareContext& prepare, const Kernel kernel, KernelContext& run) {
      Kernel(prepare);
      kernel.run(run);
    };

/// When a kernel is chosen, and what it can take.
struct KernelOptions {
  DTypeSet dtypes = kAllDTypes;  ///< Matched against the dtype of the first data input.
  bool strided = false;          ///< Takes inputs of any strides.
  bool synchronizes = false;     ///< Waits for its stream.
  int priority = 0;              ///< The highest goes first.
  int version = 1;               ///< Of another plugin's operator.
  int revision = 0;              ///< The last revision of that operator's schema that it knows.
  bool yields = false;           ///< Lets rewrites replace the calls of it that this kernel wins.
};

namespace detail {

inline TenonKernelDef kernel_definition(const KernelOptions& options) {
  TenonKernelDef definition{};
  definition.struct_size = sizeof(TenonKernelDef);
  definition.op_version = options.version;
  definition.dtypes = options.dtypes.bits;
  definition.priority = options.priority;
  definition.revision = options.revision;
  definition.flags = (options.strided ? TENON_KERNEL_STRIDED : 0) |
                     (options.synchronizes ? TENON_KERNEL_SYNCHRONIZES : 0) |
                     (options.yields ? TENON_KERNEL_YIELDS : 0);
  return definition;
}

inline TenonKernelDef function_kernel(KernelFunction function, const KernelOptions& options) {
  TenonKernelDef definition = kernel_definition(options);
  definition.data = reinterpret_cast<void*>(function);
  definition.run = [](TenonKernelCall* call) {
    return guarded(call->context, [call] {
      KernelContext ctx(*call);
      reinterpret_cast<KernelFunction>(call->context->data)(ctx);
    });
  };
  return definition;
}

template <PreparedKernel Kernel>
TenonKernelDef prepared_kernel(const KernelOptions& options) {
  static_assert(alignof(Kernel) <= TENON_ALIGNMENT);

  TenonKernelDef definition = kernel_definition(options);
  definition.state_bytes = sizeof(Kernel);
  definition.prepare = [](TenonKernelCall* call) {
    return guarded(call->context, [call] {
      PrepareContext ctx(*call);
      new (call->state) Kernel(ctx);
    });
  };
  definition.run = [](TenonKernelCall* call) {
    return guarded(call->context, [call] {
      KernelContext ctx(*call);
      static_cast<const Kernel*>(call->state)->run(ctx);
    });
  };
  definition.release = [](void* state) { static_cast<Kernel*>(state)->~Kernel(); };
  return definition;
}

}  // namespace detail
}  // namespace tenon::sdk
