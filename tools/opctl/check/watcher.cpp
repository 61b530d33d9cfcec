#include "opctl/check/watcher.hpp"

namespace tenon::opctl::check {

bool Watcher::admits_kernel(const KernelInfo& kernel) {
  return !drops_kernel || !drops_kernel(kernel);
}

bool Watcher::admits_rewrite(const RewriteInfo& rule) {
  return !drops_rewrite || !is_watched(rule);
}

TenonStatus Watcher::prepare(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase) {
  std::unique_lock lock(mutex_);
  is_preparing_watched_ = is_watched(kernel);
  if (is_preparing_watched_) {
    seen.asked.emplace(kernel.plugin, kernel.number);
  }
  lock.unlock();
  return steer(kernel, call, phase);
}

TenonStatus Watcher::run(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase) {
  if (is_watched(kernel)) {
    const std::scoped_lock lock(mutex_);
    seen.asked.emplace(kernel.plugin, kernel.number);
    seen.run.emplace(kernel.plugin, kernel.number);
    seen.has_guest_run = seen.has_guest_run || kernel.plugin != schema->plugin;
  }
  return steer(kernel, call, phase);
}

void Watcher::observe_packing(int input) {
  const std::scoped_lock lock(mutex_);
  if (is_preparing_watched_) {
    seen.packed_inputs.insert(input);
  }
}

void Watcher::observe_rewrite(const RewriteInfo& rule, const RewriteAttempt& attempt) {
  if (is_watched(rule)) {
    const std::scoped_lock lock(mutex_);
    seen.attempts_by_operator.emplace_back(rule.op, attempt);
  }
}

bool Watcher::is_watched(const KernelInfo& kernel) const {
  return schema != nullptr && kernel.op == schema->name && kernel.op_version == schema->version;
}

bool Watcher::is_watched(const RewriteInfo& rule) const {
  return rule.name == rewrite.name && rule.plugin == rewrite.plugin;
}

TenonStatus Watcher::steer(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase) {
  if (fences_ != nullptr && is_watched(kernel)) {
    return fences_->surround(call, phase);
  }

  // Its author's other kernels may serve its gradient, and a fusion kernel runs its body.
  const bool shares = loops_ != nullptr && (is_watched(kernel) || kernel.plugin == schema->plugin ||
                                            (kernel.op.empty() && schema->elementwise));
  const TenonThreads* own_threads = call.threads;
  call.threads = shares ? loops_->threads() : own_threads;
  const TenonStatus status = phase(&call);
  call.threads = own_threads;
  return status;
}

}  // namespace tenon::opctl::check
