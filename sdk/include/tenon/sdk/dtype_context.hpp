#pragma once

#include <tenon/abi.h>

#include <span>
#include <tenon/sdk/context.hpp>
#include <tenon/sdk/dtype.hpp>
#include <vector>

namespace tenon::sdk {

/// What a dtype hook works with. Each input's dtype is known, and allowed by its slot.
class DTypeContext : public OperandContext {
 public:
  explicit DTypeContext(TenonDTypeCall& call)
      : OperandContext(call.context, *call.operands), call_(&call) {}

  [[nodiscard]] DType input(int index) const { return input_dtype(index); }

  /// Has no effect on an optional output that the call leaves out.
  void set_output(int output, DType dtype) {
    if (output < output_count()) {
      raw_output(output).dtype = static_cast<TenonDType>(dtype);
    }
  }

  /// Gives every output one dtype.
  void set_outputs(DType dtype) {
    for (int output = 0; output < output_count(); ++output) {
      set_output(output, dtype);
    }
  }

  /// Has the host convert an input, if present, before any kernel, body or decomposition sees it.
  void convert_input(int input, DType dtype) {
    if (has_input(input)) {
      call_->input_dtypes[input] = static_cast<TenonDType>(dtype);
    }
  }

  /// Converts the inputs from `first` up to `last` to their promoted dtype, which it returns.
  DType promote(int first, int last) {
    DType promoted = DType::boolean;
    for (int index = first; index < last; ++index) {
      promoted = has_input(index) ? sdk::promote(promoted, input(index)) : promoted;
    }
    for (int index = first; index < last; ++index) {
      convert_input(index, promoted);
    }
    return promoted;
  }

  /// The dtypes of a graph's outputs.
  std::vector<DType> infer(Subgraph graph, std::span<const DType> inputs) {
    require(static_cast<int>(inputs.size()) == graph.input_count(), "a subgraph takes ",
            graph.input_count(), " inputs, but is given ", inputs.size());
    std::vector<DType> outputs(graph.output_count());
    detail::check(detail::host->infer_graph_dtypes(
        call_, graph.raw(), reinterpret_cast<const TenonDType*>(inputs.data()),
        reinterpret_cast<TenonDType*>(outputs.data())));
    return outputs;
  }

 private:
  TenonDTypeCall* call_;
};

/// A dtype hook: the inputs are converted to their promoted dtype, which the outputs have too.
inline void promote_inputs(DTypeContext& ctx) {
  ctx.set_outputs(ctx.promote(0, ctx.input_count()));
}

/// A dtype hook like `promote_inputs`, with float32 in place of bool and the integers.
inline void promote_to_float(DTypeContext& ctx) {
  const DType promoted = ctx.promote(0, ctx.input_count());
  const DType result = kFloats.contains(promoted) ? promoted : DType::float32;
  for (int input = 0; input < ctx.input_count(); ++input) {
    ctx.convert_input(input, result);
  }
  ctx.set_outputs(result);
}

/// A dtype hook: the outputs have the dtype of input 0.
inline void same_dtype(DTypeContext& ctx) { ctx.set_outputs(ctx.input(0)); }

}  // namespace tenon::sdk
