#pragma once

#include <tenon/abi.h>

#include <cstddef>
#include <cstdint>
#include <tenon/sdk/dim.hpp>
#include <tenon/sdk/kernel.hpp>

namespace tenon::sdk {

/// A part of a kernel's workspace, set aside while the kernel prepares. Parts never overlap, and
/// each starts on a cache line of its own. The default one is absent.
template <typename T = std::byte>
class WorkspaceBuffer {
 public:
  WorkspaceBuffer() = default;

  /// Adds room for `count` elements to what the kernel has asked for, once for each of `workers`.
  WorkspaceBuffer(PrepareContext& ctx, Dim count, int64_t workers = 1)
      : start_(aligned(static_cast<int64_t>(ctx.raw_call().workspace_bytes))),
        stride_(aligned(count * sizeof(T))) {
    static_assert(alignof(T) <= TENON_ALIGNMENT);
    ctx.request_workspace((start_ + (Dim(stride_) * workers)).value());
  }

  explicit operator bool() const { return start_ != kAbsent; }

  /// A worker's elements in one run, which are not initialised. Null if the part is absent.
  [[nodiscard]] T* data(const KernelContext& ctx, int64_t worker = 0) const {
    return *this ? reinterpret_cast<T*>(ctx.workspace() + start_ + (worker * stride_)) : nullptr;
  }

 private:
  static constexpr int64_t kAbsent = -1;

  static int64_t aligned(Dim bytes) {
    return (ceil_divide(bytes, TENON_ALIGNMENT) * TENON_ALIGNMENT).value();
  }

  // In bytes.
  int64_t start_ = kAbsent;
  int64_t stride_ = 0;
};

}  // namespace tenon::sdk
