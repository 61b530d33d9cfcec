/// The builders of a gradient hook, which can also differentiate graphs and build new ones.
#pragma once

#include <deque>
#include <list>
#include <optional>
#include <tenon/core/gradient.hpp>

#include "dispatch/tensor_builder.hpp"

namespace tenon::detail {

/// A graph that a hook builds for an attribute.
class SubgraphBuilder final : public TenonBuilder {
 public:
  SubgraphBuilder(Context& context, const HookOptions& options, int depth);

  void add_node(const NodeRequest& node, std::span<TenonValue> outputs) override;
  TenonValue add_constant(Tensor tensor) override;
  const TenonTensor* describe(TenonValue value) override;
  const TenonTensor* read(TenonValue value) override;
  void call_graph_gradient(const TenonGraph& graph, const GradientHandles& handles) override;

  TenonValue add_input(const TenonPort& port) override;
  void add_output(const TenonPort& port, TenonValue value) override;
  TenonBuilder& begin_graph() override;
  const TenonGraph& finish() override;

  /// Zero stands for an absent tensor, and any other is symbolic or becomes so.
  TenonValue add(const Tensor& tensor);
  Tensor tensor(TenonValue value);

 private:
  struct Entry {
    Tensor symbol;
    Tensor type = {};      ///< Once it was described.
    Tensor readable = {};  ///< Once it was read.
  };

  Trace& trace();

  const HookOptions& options_;
  int depth_;

  /// No other builder's values are near its own, so a value that strays is noticed.
  TenonValue first_value_;

  std::shared_ptr<Trace> trace_;
  std::deque<Entry> entries_;
  std::list<SubgraphBuilder> children_;
  std::optional<Graph> finished_;
};

/// The builder that a hook is given.
class GradientBuilder final : public TensorBuilder {
 public:
  GradientBuilder(Context& context, const Setting& setting, Trace* trace,
                  const HookOptions& options)
      : TensorBuilder(context, setting, Reporting::as_host, trace),
        outer_(trace),
        options_(options) {}

  void call_graph_gradient(const TenonGraph& graph, const GradientHandles& handles) override;
  TenonBuilder& begin_graph() override;

 private:
  Trace* outer_;
  const HookOptions& options_;
  std::list<SubgraphBuilder> children_;
};

}  // namespace tenon::detail
