#include <tenon/plugin.hpp>

#include "update.hpp"

namespace tenon::optim {
namespace {

using namespace sdk;

void sgd_decomposition(DecomposeContext& ctx) {
  const auto momentum = ctx.attr<double>("momentum");
  const auto decay = ctx.attr<double>("weight_decay");
  const Value weight = widened(ctx, 0);
  const Value gradient = decay == 0 ? widened(ctx, 1) : widened(ctx, 1) + (decay * weight);

  const Value velocity = (momentum * widened(ctx, 2)) + gradient;
  const Value descent = ctx.attr<bool>("nesterov") ? gradient + (momentum * velocity) : velocity;
  set_updated(ctx, {weight - (widened(ctx, 3) * descent), velocity});
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("sgd_update", update_shape, update_dtype)
      .doc("Takes one step of gradient descent with momentum; the velocity starts at zero.")
      .example("[1., 2.], [1., -1.], [2., 0.], 0.25, momentum=0.5", "[0.5, 2.25], [2., -1.]")
      .input("weight", kFloats)
      .input("gradient", kFloats)
      .input("velocity", kFloats)
      .input("learning_rate", kFloats)
      .output("new_weight")
      .reuses("weight")
      .output("new_velocity")
      .reuses("velocity")
      .attr("momentum", 0.9)
      .range(0, 1)
      .attr("weight_decay", 0.0)
      .range(0)
      .attr("nesterov", false)
      .decompose(sgd_decomposition);
}

}  // namespace tenon::optim
