/// The hooks and the choice of a body take far longer than the work of a small elementwise call,
/// and depend only on its dtypes and shapes. So an operator remembers how its latest such call
/// went.
///
/// A precedent is one word, which threads share without a lock. It is kept with the choices that it
/// was made among, so a plugin that is loaded later ends it.
#pragma once

#include <span>

#include "dispatch/dispatcher.hpp"

namespace tenon::detail {

/// Notes that a call's inputs went as they are to the body at `place` among the choices for their
/// dtype, which made `output` on the host.
void set_precedent(const Call& call, const Choices& choices, size_t place,
                   const TenonTensor& output);

/// Carries out a call as its precedent went, if it has one.
bool follow_precedent(const Call& call, std::span<Tensor> outputs);

}  // namespace tenon::detail
