#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "builder/builder.hpp"
#include "dims/dim_store.hpp"
#include "dispatch/dispatcher.hpp"

namespace tenon::detail {

/// Whether calls count as the host's, which an observer sees and which may be symbolic.
enum class Reporting : uint8_t { none, as_host };

/// A builder whose values are tensors. It runs each call at once, or traces it.
class TensorBuilder : public TenonBuilder {
 public:
  /// `trace` is the graph of the symbolic tensors that it will be given, if any.
  TensorBuilder(Context& context, const Setting& setting, Reporting reporting, Trace* trace);

  /// Zero for an absent tensor.
  TenonValue add(Tensor tensor);

  /// Absent for zero.
  Tensor tensor(TenonValue value);

  void add_node(const NodeRequest& node, std::span<TenonValue> outputs) override;
  TenonValue add_constant(Tensor tensor) override;
  const TenonTensor* describe(TenonValue value) override;
  const TenonTensor* read(TenonValue value) override;
  void call_graph(const TenonGraph& graph, Handles inputs, std::span<TenonValue> outputs) override;
  void release(TenonValue value) override;

 private:
  struct Entry {
    Tensor tensor;
    Tensor type = {};      ///< Of a symbolic tensor, once it was described.
    Tensor readable = {};  ///< Once it was read.
  };

  std::vector<Tensor> run_eagerly(const TenonGraph& graph, std::span<const Tensor> inputs);

  Setting setting_;
  Reporting reporting_;
  Trace* trace_;
  std::optional<DimScope> scope_;
  std::deque<Entry> entries_;
  std::vector<TenonValue> released_;
};

/// Runs the decomposition of a call whose inputs need no conversion. `outputs` arrive with their
/// types, and are replaced unless it declines.
bool run_decomposition(const Call& call, std::span<Tensor> outputs, Reporting reporting);

/// The same for a host, whose call is not inferred yet.
bool decompose_for_host(const Call& call, std::span<Tensor> outputs);

}  // namespace tenon::detail
