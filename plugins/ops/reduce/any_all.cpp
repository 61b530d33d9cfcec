#include <algorithm>
#include <cstdint>
#include <tenon/plugin.hpp>

#include "hooks.hpp"
#include "plan.hpp"

namespace tenon::reduce {
namespace {

using namespace sdk;

void truth_dtype(DTypeContext& ctx) {
  ctx.convert_input(0, DType::boolean);
  ctx.set_output(0, DType::boolean);
}

/// `any` is the greatest of the flags, and `all` the least.
template <typename Operation, bool kOfNothing>
class TruthKernel {
 public:
  explicit TruthKernel(PrepareContext& ctx) : plan_(ctx) {}

  void run(KernelContext& ctx) const {
    if (plan_.length() == 0) {
      std::ranges::fill(ctx.output(0).elements<bool>(), kOfNothing);
    } else {
      plan_.run<Operation, uint8_t>(ctx);
    }
  }

 private:
  ReductionPlan plan_;
};

OperatorBuilder& add_truth(Plugin& plugin, const char* name) {
  return plugin.op(name, reduction_shape, truth_dtype)
      .input("x")
      .contents_input("axes")
      .optional()
      .output("truth")
      .attr("keepdims", false)
      .trait(OperatorTrait::reduces);
}

}  // namespace

TENON_REGISTER(plugin) {
  add_truth(plugin, "any")
      .doc("Tells whether any element is nonzero along the given axes, or else along all.")
      .example("[[true, false], [false, false]], [1]", "[true, false]")
      .kernel<TruthKernel<Greatest, false>>("cpu");

  add_truth(plugin, "all")
      .doc("Tells whether every element is nonzero along the given axes, or else along all.")
      .example("[[true, false], [true, true]], [1]", "[false, true]")
      .kernel<TruthKernel<Least, true>>("cpu");
}

}  // namespace tenon::reduce
