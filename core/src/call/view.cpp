#include "call/view.hpp"

#include "call/hooks.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

void check_within(const TenonTensor& source, const TenonTensor& view, Sizes strides,
                  int64_t offset) {
  const Reach available = reach_of(sizes_of(source), strides_of(source));
  const Reach used = reach_of(sizes_of(view), strides);
  if (view.dtype != source.dtype || offset < available.begin - used.begin ||
      offset > available.end - used.end) {
    blame_plugin("its view has another dtype than its input, or reaches outside it");
  }
}

}  // namespace

std::optional<SmallVector<int64_t, 2>> run_view_hook(const OperatorState& op,
                                                     const TenonOperands& operands) {
  SmallVector<int64_t, 2> offsets(operands.output_count, 0);
  Context context(op.plugin, op.hooks.data);
  TenonViewCall call{.struct_size = sizeof(TenonViewCall),
                     .reserved = 0,
                     .context = &context,
                     .operands = &operands,
                     .offsets = offsets.data()};
  const bool accepted = context.succeeded(op.hooks.view(&call));

  for (int index = 0; index < operands.output_count; ++index) {
    TensorState& view = state_of(*operands.outputs[index]);
    const sdk::Extents strides(strides_of(view));
    view.set_shape(sizes_of(view));
    if (!accepted || is_empty(view)) {
      offsets[index] = 0;
      continue;
    }

    check_within(*operands.inputs[0], view, strides, offsets[index]);
    view.set_strides(strides);
    offsets[index] *= element_bytes(dtype_of(view));
  }
  return accepted ? std::optional(std::move(offsets)) : std::nullopt;
}

}  // namespace tenon::detail
