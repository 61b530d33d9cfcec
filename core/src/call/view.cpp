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

std::vector<ViewLayout> lay_out_views(const OperatorState& op, AttributeSlots attributes,
                                      Inputs inputs, Inputs types) {
  if (std::ranges::all_of(types, [](const TenonTensor* type) { return is_empty(*type); })) {
    return {};
  }

  std::vector<ViewLayout> views;
  SmallVector<TenonTensor*> outputs;
  for (const TenonTensor* type : types) {
    views.push_back({.layout = make_shell(*state_of(*inputs[0]).device, *type), .byte_offset = 0});
    outputs.push_back(&state_of(views.back().layout));
  }

  const auto offsets = run_view_hook(op, make_operands(attributes, inputs, span_of(outputs)));
  if (!offsets) {
    return {};
  }
  for (size_t index = 0; index < views.size(); ++index) {
    views[index].byte_offset = (*offsets)[index];
  }
  return views;
}

}  // namespace tenon::detail
