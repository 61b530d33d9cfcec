// A kernel that outranks another plugin's, and gives itself away by its result.

#include <tenon/plugin.hpp>

TENON_PLUGIN(overriding, "1.0.0", plugin) {
  using namespace tenon::sdk;
  const KernelFunction copy = [](KernelContext& ctx) { copy_tensor(ctx.input(0), ctx.output(0)); };
  plugin.kernel("negative", "cpu", copy, {.priority = 1});
}
