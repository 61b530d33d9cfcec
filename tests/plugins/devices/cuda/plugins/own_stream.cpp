// A kernel as a third party writes it with CUDA's runtime alone: it knows nothing of batches.

#include <cuda_runtime_api.h>

#include <tenon/plugin.hpp>

using namespace tenon::sdk;

TENON_PLUGIN(direct, "1.0.0", plugin) {
  plugin.op("direct.copy", same_shape, same_dtype)
      .doc("Copies its input.")
      .input("x")
      .output("copy")
      .kernel("cuda", [](KernelContext& ctx) {
        cudaMemcpyAsync(ctx.output(0).data(), ctx.input(0).data(), ctx.input(0).bytes(),
                        cudaMemcpyDefault, static_cast<cudaStream_t>(ctx.stream()));
      });
}
