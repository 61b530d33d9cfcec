#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "conv_task.hpp"
#include "cudnn/descriptor.hpp"

namespace tenon::nn {

/// The identities of a graph's tensors.
enum TensorId : int64_t { kLeftId = 1, kRightId, kResultId, kBiasId, kResidualId, kFirstInnerId };

/// The same task as cuDNN wants it stated, unless cuDNN cannot do it.
std::optional<ConvTask> restated_for_cudnn(ConvTask task);

/// The graph of a restated task without its epilogue.
std::vector<Descriptor> plain_operations(const ConvTask& task);

/// Whether `fused_operations` can express the task's epilogue.
bool is_fusable(const ConvTask& task);

/// The graph with the epilogue. It always has a residual, which counts as 0 if the task has none.
std::vector<Descriptor> fused_operations(const ConvTask& task);

}  // namespace tenon::nn
