#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <optional>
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
  using Kernel = std::pair<std::string, int>;
  using Kernels = std::set<Kernel>;

  /// What it has seen, for whoever clears it.
  struct Sightings {
    /// Of the operator's kernels: those that a call came to, and those that took one.
    Kernels asked = {};
    Kernels run = {};

    /// Those that took the case at hand, if only to prepare for it.
    Kernels serving = {};

    std::set<int> packed_inputs = {};

    /// An input that a kernel read as it ran, though it had packed it.
    std::optional<int> misread_input = std::nullopt;

    /// Whether a rewrite of another plugin applied, and what the watched one did.
    bool has_rival_applied = false;
    std::vector<std::pair<std::string, RewriteAttempt>> attempts_by_operator = {};
  };

  /// While it lives, the kernels borrow these threads and meet these fences, unless they are null.
  /// With `hides_packed`, they find zeros in place of the inputs that they have packed.
  class Steering {
   public:
    Steering(Watcher& watcher, Loops* loops, Fences* fences = nullptr, bool hides_packed = false)
        : watcher_(watcher) {
      watcher.hides_packed_ = hides_packed;
      watcher.loops_ = loops;
      watcher.fences_ = fences;
    }

    Steering(const Steering&) = delete;
    Steering& operator=(const Steering&) = delete;

    ~Steering() {
      watcher_.loops_ = nullptr;
      watcher_.fences_ = nullptr;
      watcher_.hides_packed_ = false;
      watcher_.packed_by_state_.clear();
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
  bool drops_rivals = false;

  Sightings seen;

 private:
  [[nodiscard]] bool is_watched(const KernelInfo& kernel) const;
  [[nodiscard]] bool is_watched(const RewriteInfo& rule) const;
  TenonStatus steer(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase);
  TenonStatus run_without_packed(TenonKernelCall& call, KernelPhase phase);

  std::mutex mutex_;
  Loops* loops_ = nullptr;
  Fences* fences_ = nullptr;
  bool hides_packed_ = false;
  bool is_preparing_watched_ = false;

  /// The inputs that the kernel being prepared has packed, and those of each prepared one.
  std::set<int> packing_;
  std::map<const void*, std::set<int>> packed_by_state_;
};

}  // namespace tenon::opctl::check
