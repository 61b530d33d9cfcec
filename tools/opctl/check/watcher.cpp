#include "opctl/check/watcher.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <span>
#include <tenon/sdk/tensor_view.hpp>

namespace tenon::opctl::check {

bool Watcher::admits_kernel(const KernelInfo& kernel) {
  return !drops_kernel || !drops_kernel(kernel);
}

bool Watcher::admits_rewrite(const RewriteInfo& rule) {
  return is_watched(rule) ? !drops_rewrite : !drops_rivals || rule.plugin == rewrite.plugin;
}

TenonStatus Watcher::prepare(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase) {
  std::unique_lock lock(mutex_);
  is_preparing_watched_ = is_watched(kernel);
  if (is_preparing_watched_) {
    seen.asked.emplace(kernel.plugin, kernel.number);
  }
  packing_.clear();
  lock.unlock();

  const TenonStatus status = steer(kernel, call, phase);
  lock.lock();
  if (status == TENON_OK && is_watched(kernel)) {
    seen.serving.emplace(kernel.plugin, kernel.number);
    if (hides_packed_) {
      packed_by_state_[call.state] = packing_;
    }
  }
  return status;
}

TenonStatus Watcher::run(const KernelInfo& kernel, TenonKernelCall& call, KernelPhase phase) {
  if (is_watched(kernel)) {
    const std::scoped_lock lock(mutex_);
    seen.asked.emplace(kernel.plugin, kernel.number);
    seen.run.emplace(kernel.plugin, kernel.number);
    seen.serving.emplace(kernel.plugin, kernel.number);
  }
  return is_watched(kernel) && packed_by_state_.contains(call.state)
             ? run_without_packed(call, phase)
             : steer(kernel, call, phase);
}

TenonStatus Watcher::run_without_packed(TenonKernelCall& call, KernelPhase phase) {
  const auto data_of = [&](int input) -> void*& {
    return const_cast<TenonTensor*>(call.operands->inputs[input])->data;
  };

  std::map<int, Pages> zeros;
  std::map<int, void*> originals;
  for (const int input : packed_by_state_.at(call.state)) {
    // Equal constants are one tensor, which it may read as another input.
    const std::span inputs(call.operands->inputs, call.operands->input_count);
    if (std::ranges::count(inputs, inputs[input]) > 1) {
      continue;
    }

    const int64_t bytes = sdk::TensorView(*inputs[input]).bytes();
    const Pages& pages = zeros.try_emplace(input, bytes, PROT_READ).first->second;
    originals[input] = std::exchange(data_of(input), pages.data());
  }

  const TenonStatus status = phase(&call);
  for (const auto& [input, pages] : zeros) {
    data_of(input) = originals[input];
    seen.misread_input = pages.were_touched() ? input : seen.misread_input;
  }
  return status;
}

void Watcher::observe_packing(int input) {
  const std::scoped_lock lock(mutex_);
  if (is_preparing_watched_) {
    seen.packed_inputs.insert(input);
    packing_.insert(input);
  }
}

void Watcher::observe_rewrite(const RewriteInfo& rule, const RewriteAttempt& attempt) {
  const std::scoped_lock lock(mutex_);
  if (is_watched(rule)) {
    seen.attempts_by_operator.emplace_back(rule.op, attempt);
  }
  seen.has_rival_applied |= attempt.has_applied && rule.plugin != rewrite.plugin;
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
