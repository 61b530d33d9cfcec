#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <tenon/core/inspector.hpp>
#include <utility>
#include <vector>

#include "opctl/check/fences.hpp"
#include "opctl/check/loops.hpp"

namespace tenon::opctl::check {

/// Steers the kernels of one operator, or one rewrite, and notes what they do.
class Watcher final : public Inspector {
 public:
  /// A kernel, by its plugin and its number.
  using Kernels = std::set<std::pair<std::string, int>>;

  /// What it has seen, for whoever clears it.
  struct Sightings {
    /// Of the operator's kernels: those that a call came to, and those that took one.
    Kernels asked = {};
    Kernels run = {};

    /// Whether one of those that ran is another plugin's.
    bool has_guest_run = false;

    std::set<int> packed_inputs = {};
    std::vector<std::pair<std::string, RewriteAttempt>> attempts_by_operator = {};
  };

  /// While it lives, the kernels borrow these threads and meet these fences, unless they are null.
  class Steering {
   public:
    Steering(Watcher& watcher, Loops* loops, Fences* fences = nullptr) : watcher_(watcher) {
      watcher.loops_ = loops;
      watcher.fences_ = fences;
    }

    Steering(const Steering&) = delete;
    Steering& operator=(const Steering&) = delete;

    ~Steering() {
      watcher_.loops_ = nullptr;
      watcher_.fences_ = nullptr;
    }

   private:
    Watcher& watcher_;
  };

  bool admits_kernel(const KernelInfo& kernel) override;
  bool admits_rewrite(const RewriteInfo& rule) override;
  TenonStatus prepare(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase) override;
  TenonStatus run(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase) override;
  void observe_packing(int input) override;
  void observe_rewrite(const RewriteInfo& rule, const RewriteAttempt& attempt) override;

  /// What it watches: an operator, or a rewrite, of which the plugin and the name count.
  const Schema* schema = nullptr;
  RewriteInfo rewrite;

  /// What it leaves out.
  std::function<bool(const KernelInfo&)> drops_kernel = nullptr;
  bool drops_rewrite = false;

  Sightings seen;

 private:
  [[nodiscard]] bool is_watched(const KernelInfo& kernel) const;
  [[nodiscard]] bool is_watched(const RewriteInfo& rule) const;
  TenonStatus steer(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase);

  std::mutex mutex_;
  Loops* loops_ = nullptr;
  Fences* fences_ = nullptr;
  bool is_preparing_watched_ = false;
};

}  // namespace tenon::opctl::check
