#include "call/hooks.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "dims/dim_store.hpp"

namespace tenon::detail {
namespace {

struct ShapeCall : TenonShapeCall {
  ShapeListener* listener;
};

ShapeListener* listener_of(TenonShapeCall* call) { return static_cast<ShapeCall*>(call)->listener; }

bool is_fully_known(const Slot& slot, const TenonTensor& input, const void* contents) {
  if (!is_concrete(input) || input.dtype == TENON_DTYPE_UNKNOWN) {
    return false;
  }
  if (!slot.contents || contents == nullptr) {
    return !slot.contents;
  }

  const Sizes elements(static_cast<const TenonDim*>(contents), checked_product(sizes_of(input)));
  return sdk::kFloats.contains(dtype_of(input)) || std::ranges::all_of(elements, is_known);
}

/// An output may stay open only for want of knowledge.
void check_open_output(const OperatorState& op, const TenonOperands& operands,
                       const void* const* contents, int output) {
  if (op.schema.data_dependent || has_unknown_sizes(attributes_of(operands))) {
    return;
  }
  for (int index = 0; index < operands.input_count; ++index) {
    const TenonTensor* input = operands.inputs[index];
    const void* elements = contents == nullptr ? nullptr : contents[index];
    if (input != nullptr && !is_fully_known(op.input_slot(index), *input, elements)) {
      return;
    }
  }
  blame_plugin("its shape hook left output '{}' open, though every input is known",
               op.output_slot(output).name);
}

/// Tells whether the shape is known, after rejecting one that no tensor can have.
bool check_output_shape(const TenonTensor& output) {
  if (output.rank < TENON_RANK_UNKNOWN || output.rank > kMaxRank) [[unlikely]] {
    blame_plugin("its shape hook gave an output the rank {}", output.rank);
  }
  if (is_concrete(output)) [[likely]] {
    static_cast<void>(bytes_of(output));
    return true;
  }

  for (const TenonDim dim : sizes_of(output)) {
    if (is_known(dim) && dim < 0) {
      reject("an output would have the negative size {}", dim);
    }
  }
  return false;
}

TenonDim unify_sizes(TenonDim left, TenonDim right, const char* rule, int axis) {
  DimStore& dims = DimStore::current();
  if (const std::optional<TenonDim> unified = dims.unify(left, right)) {
    return *unified;
  }
  reject("{}\n{}{} is not {}", rule == nullptr ? "two sizes must be equal" : rule,
         axis < 0 ? "" : format("axis {}: ", axis), dims.text(dims.resolve(left)),
         dims.text(dims.resolve(right)));
}

}  // namespace

bool run_dtype_hook(const OperatorState& op, const TenonOperands& operands, TenonDType* converted) {
  for (int index = 0; index < operands.input_count; ++index) {
    const TenonTensor* input = operands.inputs[index];
    converted[index] = input == nullptr ? TenonDType{TENON_DTYPE_UNKNOWN} : input->dtype;
    const Slot& slot = op.input_slot(index);
    if (input != nullptr && !slot.dtypes.contains(dtype_of(*input))) [[unlikely]] {
      reject("input '{}' must hold {}, not {}", slot.name, to_string(slot.dtypes),
             name_of(dtype_of(*input)));
    }
  }

  Context context(op.plugin, op.hooks.data);
  TenonDTypeCall call{.struct_size = sizeof(TenonDTypeCall),
                      .reserved = 0,
                      .context = &context,
                      .operands = &operands,
                      .input_dtypes = converted};
  context.require_success(op.hooks.infer_dtypes(&call));

  for (int index = 0; index < operands.output_count; ++index) {
    if (!is_dtype(operands.outputs[index]->dtype)) [[unlikely]] {
      blame_plugin("its dtype hook gave output '{}' no dtype", op.output_slot(index).name);
    }
  }

  bool converts = false;
  for (int index = 0; index < operands.input_count; ++index) {
    if (operands.inputs[index] != nullptr && converted[index] != operands.inputs[index]->dtype) {
      if (!is_dtype(converted[index])) {
        blame_plugin("its dtype hook converts '{}' to no dtype", op.input_slot(index).name);
      }
      converts = true;
    }
  }
  return converts;
}

bool run_shape_hook(const OperatorState& op, const TenonOperands& operands,
                    const void* const* contents, ShapeListener* listener) {
  Context context(op.plugin, op.hooks.data);
  ShapeCall call{{.struct_size = sizeof(TenonShapeCall),
                  .tracks_contents = listener != nullptr ? 1U : 0U,
                  .context = &context,
                  .operands = &operands,
                  .contents = contents},
                 listener};

  // A hook that declines has stated all that it can.
  context.succeeded(op.hooks.infer_shapes(&call));

  bool is_complete = true;
  for (int index = 0; index < operands.output_count; ++index) {
    if (!check_output_shape(*operands.outputs[index])) [[unlikely]] {
      check_open_output(op, operands, contents, index);
      is_complete = false;
    }
  }
  return is_complete;
}

void connect_hook_functions(TenonHost& host) {
  host.unify = [](TenonShapeCall* call, TenonDim left, TenonDim right, const char* rule,
                  int32_t axis, TenonDim* unified) {
    *unified = left;
    return Context::of(call->context).serve([&] {
      *unified = unify_sizes(left, right, rule, axis);
    });
  };
  host.refine_input = [](TenonShapeCall* call, int32_t input, int32_t rank, const TenonDim* shape) {
    Context::of(call->context).serve([&] {
      if (input < 0 || input >= call->operands->input_count ||
          call->operands->inputs[input] == nullptr || rank < 0 || rank > kMaxRank) {
        blame_plugin("its shape hook gave input {} the rank {}", input, rank);
      }
      if (ShapeListener* listener = listener_of(call)) {
        listener->refine_input(input, Sizes(shape, rank));
      }
    });
  };
  host.data_dependent_size = [](TenonShapeCall* call, int32_t key, TenonDim upper_bound) {
    TenonDim size = TENON_DIM_UNKNOWN;
    if (ShapeListener* listener = listener_of(call)) {
      Context::of(call->context).serve([&] {
        size = listener->data_dependent_size(key, upper_bound);
      });
    }
    return size;
  };
  host.set_contents = [](TenonShapeCall* call, int32_t output, const TenonDim* elements,
                         int64_t count) {
    if (listener_of(call) != nullptr && output >= 0 && output < call->operands->output_count &&
        count >= 0 && count <= TENON_MAX_TRACKED_ELEMENTS) {
      Context::of(call->context).serve([&] {
        listener_of(call)->set_contents(output, Sizes(elements, count));
      });
    }
  };
}

}  // namespace tenon::detail
