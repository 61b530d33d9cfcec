#pragma once

#include <tenon/plugin.hpp>

#include "cuda/gpu.hpp"
#include "sequence_source.hpp"

namespace tenon::creation {

/// Fills output 0 with start, start + step and so on. `Number` is double or uint64_t.
template <typename Number>
void write_sequence(const sdk::KernelContext& ctx, Number start, Number step) {
  const sdk::TensorView output = ctx.output(0);
  const cuda::Gpu gpu(ctx);
  gpu.launch(
      gpu.kernel(cuda::sources::sequence, "sequence", output.dtype(), sdk::dtype_of<Number>()),
      cuda::grid_for(output.count()), output.data(), output.count(), start, step);
}

}  // namespace tenon::creation
