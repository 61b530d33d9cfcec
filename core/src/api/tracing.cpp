#include <tenon/core/tracing.hpp>
#include <utility>

#include "dispatch/traced_code.hpp"
#include "tensor/lineage.hpp"

namespace tenon {

bool has_side_effects(const Graph& graph) { return detail::Access::state(graph).is_effectful; }

bool closes_over_attachment(const Graph& graph) {
  return detail::stems_from_attachment(detail::constants_within(detail::Access::state(graph)));
}

std::weak_ptr<const void> builder_identity(const Tensor& tensor) {
  return tensor.is_symbolic() ? detail::state_of(tensor).extras->trace : nullptr;
}

TracingScope::TracingScope(GraphBuilder& builder, std::function<void(const Tensor&)> on_read)
    : own_(new detail::TracedCode{.trace = detail::Access::state(builder),
                                  .on_read = std::move(on_read)}),
      outer_(std::exchange(detail::traced_code, own_.get())) {}

TracingScope::TracingScope() : outer_(std::exchange(detail::traced_code, nullptr)) {}

TracingScope::~TracingScope() { detail::traced_code = outer_; }

}  // namespace tenon
