/// Which tensors a graph's constants came from. One of them may get an attachment long after it was
/// copied, so the question is asked when the graph runs. Nothing here keeps any elements alive.
#pragma once

#include <span>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// Notes that each floating-point result was computed from the sources, unless it has a past.
void derive(std::span<const Tensor> results, std::span<const Tensor> sources);

/// For another form of a constant. It costs nothing unless that came from a host's tensor.
void inherit_lineage(const Tensor& form, const Tensor& constant);

/// Whether one of the tensors, or of those that they derive from, has an attachment or ended with
/// one.
[[nodiscard]] bool stems_from_attachment(std::span<const Tensor> tensors);

/// A tensor without elements whose version changes with this one's, and that has an attachment
/// whenever this one has.
[[nodiscard]] Tensor witness_of(TensorState& tensor);

/// What happens to a tensor that has a lineage.
void note_attachment(TensorState& tensor);
void note_write(TensorState& root);
void note_end(TensorState& tensor);

}  // namespace tenon::detail
