#include "dispatch/traced_code.hpp"

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "tensor/lineage.hpp"

namespace tenon::detail {
namespace {

/// A builder may end on another thread, so this one finds out by looking.
thread_local std::vector<std::weak_ptr<const void>> unfinished_builders;

bool is_building() {
  std::erase_if(unfinished_builders, [](const auto& builder) { return builder.expired(); });
  may_be_building = !unfinished_builders.empty();
  return may_be_building;
}

const TenonGraph* graph_in(const TenonAttribute* attribute) {
  return attribute->kind == TENON_ATTRIBUTE_GRAPH ? static_cast<const TenonGraph*>(attribute->data)
                                                  : nullptr;
}

}  // namespace

constinit thread_local TracedCode* traced_code = nullptr;
constinit thread_local bool may_be_building = false;

std::shared_ptr<const void> begin_building() {
  is_building();
  auto token = std::make_shared<const char>();
  unfinished_builders.emplace_back(token);
  may_be_building = true;
  return token;
}

Trace* trace_for_side_effects(const Call& call) {
  return has_side_effects(call.op, call.attributes) ? traced_code->trace.get() : nullptr;
}

void note_read(const Tensor& tensor) {
  if (traced_code == nullptr || !tensor) {
    return;
  }

  TensorState& state = state_of(tensor);
  if (state.extras != nullptr && state.extras->attachment != nullptr) {
    traced_code->on_read(tensor);
  } else if (sdk::kFloats.contains(dtype_of(state))) {
    traced_code->on_read(witness_of(state));
  }
}

void follow_attachments(const Call& call, std::span<Tensor> results) {
  SmallVector<Tensor> sources;
  for (size_t index = 0; index < call.inputs.size(); ++index) {
    if (call.inputs[index] != nullptr && !call.op.input_slot(index).shape_only) {
      sources.push_back(share_handle(state_of(*call.inputs[index])));
    }
  }
  for (const TenonAttribute* attribute : call.attributes) {
    if (const TenonGraph* graph = graph_in(attribute)) {
      for (const Tensor& constant : constants_within(*graph)) {
        sources.push_back(constant);
      }
    }
  }
  follow_attachments(span_of(sources), results);
}

void follow_attachments(std::span<const Tensor> sources, std::span<Tensor> results) {
  if (!is_building()) {
    return;
  }

  std::ranges::for_each(sources, note_read);
  derive(results, sources);
}

std::vector<Tensor> constants_within(const TenonGraph& graph) {
  std::vector<Tensor> constants;
  std::vector<const TenonGraph*> pending = {&graph};
  std::unordered_set<const TenonGraph*> seen;
  while (!pending.empty()) {
    const TenonGraph& next = *pending.back();
    pending.pop_back();
    for (const GraphValue& value : next.values) {
      if (value.constant) {
        constants.push_back(value.constant);
      }
    }

    for (const GraphNode& node : next.nodes) {
      for (const TenonAttribute* attribute : node.attributes->slots()) {
        if (const TenonGraph* inner = graph_in(attribute);
            inner != nullptr && seen.insert(inner).second) {
          pending.push_back(inner);
        }
      }
    }
  }
  return constants;
}

}  // namespace tenon::detail
