#pragma once

#include <span>
#include <tenon/core/observer.hpp>

namespace tenon::detail {

struct Call;

/// This thread's observer, or null.
extern constinit thread_local CallObserver* current_observer;

/// Tells this thread's observer, which there must be, of a call that has ended.
void report_call(const Call& call, std::span<Tensor> outputs);

/// Tells this thread's observer, if any, of a copy that is a new tensor. Returns `to`.
Tensor report_copy(const Tensor& from, Tensor to);

/// The same for a function's run, and for an assignment that is about to be made.
void report_run(const Function& function, std::span<const Tensor> inputs, std::span<Tensor> outputs,
                const RunOptions& options);
void report_assignment(const Tensor& target, const Tensor& source);

}  // namespace tenon::detail
