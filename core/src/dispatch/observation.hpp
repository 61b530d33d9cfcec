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

}  // namespace tenon::detail
