#include "call/arity.hpp"

#include "base/limits.hpp"
#include "base/strings.hpp"
#include "call/hooks.hpp"

namespace tenon::detail {

void reject_input_count(const OperatorState& op, size_t count) {
  const size_t slots = op.schema.inputs.size();
  reject("it takes at {} {}, but is given {}", count > slots ? "most" : "least",
         count_of(slots, "input"), count);
}

int count_outputs(const OperatorState& op, AttributeSlots attributes,
                  std::optional<int> requested) {
  int fewest = op.required_outputs;
  auto most = static_cast<int32_t>(op.schema.outputs.size());
  if (op.schema.outputs.back().variadic) {
    const TenonOperands operands = make_operands(attributes, {}, {});
    Context context(op.plugin, op.hooks.data);
    context.require_success(op.hooks.count_outputs(&context, &operands, &most));
    fewest = most;
    if (most < 1 || most > kMaxOutputs) {
      reject("a call has from 1 to {} outputs, not {}", kMaxOutputs, most);
    }
  }

  const int count = requested.value_or(fewest);
  if (count < fewest || count > most) {
    reject("it gives {}{}, but is asked for {}", fewest == most ? "" : format("{} to ", fewest),
           count_of(most, "output"), count);
  }
  return count;
}

}  // namespace tenon::detail
