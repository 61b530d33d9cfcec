#pragma once

#include <tenon/plugin.hpp>

/// Copies in a kernel's workspace, so that an algorithm sees only dense, channels-last floats.
namespace tenon::nn {

/// An input of any strides, which may be absent.
class StagedInput {
 public:
  StagedInput(sdk::PrepareContext& ctx, int input);

  /// Its elements, copied if need be, or null.
  [[nodiscard]] const float* get(const sdk::KernelContext& ctx) const;

 private:
  int input_;
  sdk::WorkspaceBuffer<float> copy_;
};

/// The call's output.
class StagedOutput {
 public:
  explicit StagedOutput(sdk::PrepareContext& ctx);

  /// Where to write it.
  [[nodiscard]] float* get(const sdk::KernelContext& ctx) const;

  /// Copies it to its place, if it is not there.
  void finish(const sdk::KernelContext& ctx) const;

 private:
  sdk::WorkspaceBuffer<float> copy_;
};

}  // namespace tenon::nn
