#pragma once

#include <cstdint>
#include <optional>
#include <tenon/plugin.hpp>

/// Copies in a kernel's workspace, so that an algorithm sees only dense, channels-last floats.
namespace tenon::nn {

/// Shares out a kernel's workspace.
class WorkspacePlan {
 public:
  /// Sets floats aside, aligned, and returns the index of the first.
  int64_t reserve(sdk::Dim count);

  [[nodiscard]] int64_t bytes() const { return (count_ * sizeof(float)).value(); }

 private:
  sdk::Dim count_ = 0;
};

/// An input of any strides, which may be absent.
class StagedInput {
 public:
  StagedInput(const sdk::PrepareContext& ctx, int input, WorkspacePlan& workspace);

  /// Its elements, copied if need be, or null.
  [[nodiscard]] const float* get(const sdk::KernelContext& ctx) const;

 private:
  int input_;
  std::optional<int64_t> copy_;
};

/// The call's output.
class StagedOutput {
 public:
  StagedOutput(const sdk::PrepareContext& ctx, WorkspacePlan& workspace);

  /// Where to write it.
  [[nodiscard]] float* get(const sdk::KernelContext& ctx) const;

  /// Copies it to its place, if it is not there.
  void finish(const sdk::KernelContext& ctx) const;

 private:
  std::optional<int64_t> copy_;
};

}  // namespace tenon::nn
