#pragma once

#include <tenon/abi.h>

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <tenon/core/tensor.hpp>

#include "base/extents.hpp"
#include "call/kept_attributes.hpp"
#include "plugin/context.hpp"
#include "plugin/operator_state.hpp"
#include "schema/attribute_set.hpp"

namespace tenon::detail {

using Handles = std::span<const TenonValue>;

/// A call to add, whose attributes and counts of inputs and outputs have been checked.
struct NodeRequest {
  const OperatorState& op;
  AttributeSlots attributes;
  Handles inputs;
  std::string_view name = {};
  const char* const* output_names = nullptr;

  /// The set that `attributes` belong to, if there is one.
  std::shared_ptr<const AttributeSet> owner = nullptr;

  [[nodiscard]] std::shared_ptr<const AttributeSet> kept_attributes() const {
    return owner != nullptr ? owner : keep_attributes(op, attributes);
  }
};

/// The operands of `call_graph_gradient`, as the ABI describes them.
struct GradientHandles {
  Handles inputs;
  Handles output_gradients;
  std::span<const uint8_t> wanted;
  std::span<TenonValue> input_gradients;
};

/// The type that a plugin declares, checked.
ValueType declared_type(const TenonPort& port);

/// A call as a builder shows it to a plugin. It borrows everything.
TenonNode show_node(const OperatorState& op, AttributeSlots attributes, Handles inputs,
                    std::span<TenonValue> outputs);

/// Fills in the host's functions on builders.
void connect_builder_functions(TenonHost& host);

}  // namespace tenon::detail

/// What importers, decompositions, gradients and rewrites build with. Its functions throw, and the
/// host's table records that in the context.
struct TenonBuilder {
 public:
  explicit TenonBuilder(tenon::detail::Context& context) : context(context) {}

  TenonBuilder(const TenonBuilder&) = delete;
  TenonBuilder& operator=(const TenonBuilder&) = delete;
  virtual ~TenonBuilder() = default;

  virtual void add_node(const tenon::detail::NodeRequest& node, std::span<TenonValue> outputs) = 0;

  /// A dense tensor in host memory: a constant of a graph, or one that nobody else holds.
  virtual TenonValue add_constant(tenon::Tensor tensor) = 0;

  /// An int64 vector of dims, or zero if the builder cannot follow one of them.
  virtual TenonValue add_sizes(tenon::detail::Sizes dims);

  /// Whether `left < right` in every run that what is built serves; nothing if there is no telling.
  virtual std::optional<bool> assume_order(TenonDim left, TenonDim right);

  /// Null for what is no value of this builder.
  virtual const TenonTensor* describe(TenonValue value) = 0;

  /// Dense and in host memory, or null if the elements are not known.
  virtual const TenonTensor* read(TenonValue value) = 0;

  /// Adds each node of the graph that its outputs need.
  virtual void call_graph(const TenonGraph& graph, tenon::detail::Handles inputs,
                          std::span<TenonValue> outputs);

  virtual void release(TenonValue /*value*/) {}

  /// Only a gradient can.
  virtual void call_graph_gradient(const TenonGraph& graph,
                                   const tenon::detail::GradientHandles& handles);

  // Only a reader or a gradient can begin a graph, which lasts as long as this builder.
  virtual TenonBuilder& begin_graph();
  virtual TenonValue add_input(const TenonPort& port);
  virtual void add_output(const TenonPort& port, TenonValue value);
  virtual const TenonGraph& finish();

  // Only a rewrite can look around.
  virtual const TenonNode* producer(TenonValue /*value*/) { return nullptr; }
  virtual int use_count(TenonValue /*value*/) { return 0; }
  virtual const TenonNode* consumer(TenonValue /*value*/, int /*use*/) { return nullptr; }

  /// Like `describe`, but blames the plugin for what is no value.
  const TenonTensor& require(TenonValue value);

  /// A call of a decomposition, gradient or rewrite with this builder.
  TenonBuildCall make_call(const TenonNode& node, std::span<TenonValue> results, bool executes);

  tenon::detail::Context& context;
};
