#include "compile/widening.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

bool has_attribute(const OperatorState& op, AttributeKind kind) {
  return std::ranges::count(op.schema.attributes, kind, &AttributeSchema::kind) > 0;
}

/// Moves widenings up a program and roundings to 16 bits down it, and drops both where they meet.
class Widening {
 public:
  using Id = Program::Id;
  using Node = Program::Node;

  explicit Widening(Assembler& assembler) : assembler_(assembler), program_(assembler.program()) {}

  void run() {
    for (const Id id : program_.running_order()) {
      pending_.emplace_back(id, true);
    }
    while (!pending_.empty()) {
      const auto [id, passes_arithmetic] = pending_.back();
      pending_.pop_back();
      if (program_.node(id).state == Program::State::live) {
        hoist(id, passes_arithmetic);
      }
    }

    for (const Id id : program_.running_order()) {
      const Node& node = program_.node(id);
      const auto is_wide = [this](Id input) { return unrounded_.contains(input); };
      if (std::ranges::any_of(node.inputs, is_wide)) {
        widen(id);
      } else if (is_incidental_conversion(node) && is_float32(node.inputs[0]) &&
                 program_.is_half(node.outputs[0])) {
        consider(node.outputs[0], {.value = node.inputs[0], .origin = node.source});
      }
    }
    program_.sweep(std::move(bypassed_));
  }

 private:
  /// What a 16-bit value is before its rounding, and the graph's node that first rounded it.
  struct Unrounded {
    Id value;
    int32_t origin;
  };

  [[nodiscard]] bool is_float32(Id value) const {
    return program_.type(value).dtype == TENON_FLOAT32;
  }

  /// Whether it converts only as a step of another operator.
  [[nodiscard]] bool is_incidental_conversion(const Node& node) const {
    const OperatorState& author = *program_.source_of(node).op;
    return is_converter(*node.op) && !is_converter(author) && !node.must_run &&
           !has_attribute(author, AttributeKind::graph);
  }

  /// Whether a call only moves elements of this dtype, or has one body for it and for float32.
  [[nodiscard]] bool works_alike_in_float32(const Node& node, TenonDType half) const {
    const auto is_same = [&](Id output) { return program_.type(output).dtype == half; };
    if (node.must_run || !program_.is_static(node) || !std::ranges::all_of(node.outputs, is_same) ||
        has_attribute(*node.op, AttributeKind::dtype)) {
      return false;
    }
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (program_.is_half(node.inputs[index]) &&
          !node.op->input_slot(index).dtypes.contains(DType::float32)) {
        return false;
      }
    }
    if (const Implementation* body = program_.body_of(node)) {
      return body->dtypes.contains(DType::float32);
    }

    // What is joined to an input of the graph may be a cache, which must stay as it is.
    const auto is_made_here = [this](Id input) {
      return program_.value(input).producer != Program::kNone || program_.type(input).is_constant();
    };
    const bool joins = (node.op->hooks.flags & TENON_OPERATOR_JOINS) != 0;
    return node.op->schema.has_view || (joins && std::ranges::all_of(node.inputs, is_made_here));
  }

  /// Whether a view has as many elements as its source, or more.
  [[nodiscard]] bool keeps_all_elements(const Node& view) const {
    const auto count_of = [this](Id value) {
      TenonDim count = 1;
      for (const TenonDim size : sizes_of(program_.type(value))) {
        count = DimStore::current().apply(TENON_DIM_MULTIPLY, count, size);
      }
      return count;
    };
    const TenonDim before = count_of(view.inputs[0]);
    const TenonDim after = count_of(view.outputs[0]);
    return before != TENON_DIM_UNKNOWN && after != TENON_DIM_UNKNOWN &&
           (before == after || !assembler_.symbols().assume_order(after, before));
  }

  /// The same call on float32. What is not there in float32 yet is converted.
  std::vector<Id> add_widened(const Node& node) {
    Node wide{
        .op = node.op, .attributes = node.attributes, .inputs = node.inputs, .source = node.source};
    for (Id& input : wide.inputs) {
      if (const auto found = unrounded_.find(input); found != unrounded_.end()) {
        input = found->second.value;
      } else if (program_.is_half(input) && !program_.value(input).is_placeholder) {
        input = assembler_.convert(input, TENON_FLOAT32, node.source);
      }
    }
    return assembler_.add(std::move(wide), node.outputs.size());
  }

  /// Moves a widening above the views, and the one elementwise call, that only it reads. A layer
  /// then meets its factor and its repeated heads as it does in float32.
  void hoist(Id id, bool passes_arithmetic) {
    const Node& node = program_.node(id);
    if (!is_incidental_conversion(node) || !program_.is_half(node.inputs[0]) ||
        !is_float32(node.outputs[0])) {
      return;
    }
    const Program::Value& half = program_.value(node.inputs[0]);
    if (half.uses.size() != 1 || half.producer == Program::kNone) {
      return;
    }

    const Node& maker = program_.node(half.producer);
    const bool is_view = maker.op->schema.has_view;
    if (maker.outputs.size() != 1 || !works_alike_in_float32(maker, state_of(half.type).dtype) ||
        !(is_view ? keeps_all_elements(maker)
                  : passes_arithmetic && maker.op->schema.elementwise)) {
      return;
    }

    const Id first_new = program_.node_count();
    const Id result = add_widened(maker)[0];
    if (!is_float32(result)) {
      program_.discard_from(first_new);
      return;
    }
    program_.replace(node.outputs[0], result);
    program_.sweep({id});
    for (const Id added : program_.nodes_from(first_new)) {
      pending_.emplace_back(added, passes_arithmetic && is_view);
    }
  }

  /// Leaves a value unrounded if none of its readers depends on that. A round trip within one
  /// operator is meant.
  void consider(Id half, Unrounded unrounded) {
    const auto is_indifferent = [&](Program::Use use) {
      const Node& reader = program_.node(use.node);
      return use.node != Program::kSink &&
             (is_converter(*reader.op)
                  ? is_incidental_conversion(reader) && is_float32(reader.outputs[0]) &&
                        reader.source != unrounded.origin
                  : works_alike_in_float32(reader, program_.type(half).dtype));
    };
    if (std::ranges::all_of(program_.value(half).uses, is_indifferent)) {
      unrounded_[half] = unrounded;
    } else {
      unrounded_.erase(half);
    }
  }

  /// Replaces a reader of unrounded values.
  void widen(Id id) {
    const Node& node = program_.node(id);
    program_.set_replaced(id, true);
    bypassed_.push_back(id);
    if (is_converter(*node.op)) {
      program_.replace(node.outputs[0], unrounded_.at(node.inputs[0]).value);
      return;
    }

    int32_t origin = -1;
    for (const Id input : node.inputs) {
      if (const auto found = unrounded_.find(input); found != unrounded_.end()) {
        origin = std::max(origin, found->second.origin);
      }
    }

    const std::vector<Id> results = add_widened(node);
    for (size_t index = 0; index < results.size(); ++index) {
      const Id half =
          assembler_.convert(results[index], program_.type(node.outputs[index]).dtype, node.source);
      program_.replace(node.outputs[index], half);
      bypassed_.push_back(program_.value(half).producer);
      if (is_float32(results[index])) {
        consider(half, {.value = results[index], .origin = origin});
      }
    }
  }

  Assembler& assembler_;
  Program& program_;
  std::unordered_map<Id, Unrounded> unrounded_;

  /// The nodes that may be widenings to hoist, and whether they may still pass arithmetic.
  std::vector<std::pair<Id, bool>> pending_;

  /// The nodes that may have no use left.
  std::vector<Id> bypassed_;
};

}  // namespace

bool has_halves(const Program& program) {
  for (Program::Id id = Program::kSink + 1; id < program.node_count(); ++id) {
    if (program.node(id).state == Program::State::live && program.takes_halves(program.node(id))) {
      return true;
    }
  }
  return false;
}

void widen_layers(Assembler& assembler) {
  assembler.decompose_the_rest(Assembler::Decomposing::halves_too);
  Widening(assembler).run();
}

}  // namespace tenon::detail
