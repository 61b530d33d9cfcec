/// What a tool that tests plugins needs to steer them, and to watch them at work.
#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <string>
#include <tenon/core/schema.hpp>
#include <vector>

namespace tenon {

/// What a rewrite did with one call.
struct RewriteAttempt {
  bool has_applied = false;

  /// A letter for each question that it asked of the graph. They tell its paths apart.
  std::string questions = {};

  /// The values of which it sought a producer in vain: the graph's inputs by their places, and a
  /// constant as -1.
  std::vector<int32_t> sought = {};
};

/// Stands between a runtime and its plugins. It is called on whichever thread does the work.
class Inspector {
 public:
  using KernelPhase = TenonStatus (*)(TenonKernelCall*);

  virtual ~Inspector() = default;

  /// Whether to keep a kernel or body that a plugin offers.
  virtual bool admits_kernel(const KernelInfo& kernel) = 0;

  /// Whether to try a rewrite on the next call.
  virtual bool admits_rewrite(const RewriteInfo& rule) = 0;

  /// Each makes the call with `phase`, and gives its status. It may change what the call points to
  /// meanwhile, and must not throw. A device's fusion kernel has no operator.
  virtual TenonStatus prepare(const KernelInfo& kernel, TenonKernelCall& call,
                              KernelPhase phase) = 0;
  virtual TenonStatus run(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase) = 0;

  /// The kernel that is being prepared asks for a packed form of an input.
  virtual void observe_packing(int input) = 0;

  virtual void observe_rewrite(const RewriteInfo& rule, const RewriteAttempt& attempt) = 0;
};

}  // namespace tenon
