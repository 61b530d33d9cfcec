#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <tenon/core/attribute.hpp>
#include <tenon/core/operator.hpp>
#include <tenon/core/shape.hpp>
#include <tenon/core/tensor.hpp>
#include <vector>

namespace tenon {

namespace detail {
class Trace;
}

/// What inference worked out. A conflict is thrown instead.
struct Inference {
  std::vector<ValueType> inputs;
  std::vector<ValueType> outputs;

  /// Every output of every node, in the graph's order.
  std::vector<ValueType> values;

  /// The inputs and values that lack a dtype or rank, or have a size that the inputs' sizes do not
  /// determine. If there are none, inference is complete.
  std::vector<std::string> undetermined;

  /// The most that each size which depends on data can be, by its name, where a number is known.
  std::map<std::string, int64_t> upper_bounds = {};

  /// Where the graph's declarations disagree with what was found, though it can run.
  std::vector<std::string> warnings = {};
};

/// An immutable graph of calls, shared by its copies. It keeps its runtime alive.
class Graph {
 public:
  /// Values are numbered from 0. This number stands for an absent input.
  static constexpr int32_t kAbsent = -1;

  /// A call, with its inputs in the schema's order.
  struct Node {
    std::string name;
    Operator op;
    Attributes attributes;
    std::vector<int32_t> inputs;
    std::vector<int32_t> outputs;
  };

  /// As declared. The outputs' shapes are only hints.
  [[nodiscard]] const std::vector<ValueType>& inputs() const;
  [[nodiscard]] const std::vector<ValueType>& outputs() const;

  /// The constants that a caller may replace, by giving an input of that name.
  [[nodiscard]] const std::vector<ValueType>& optional_inputs() const;

  /// The numbers of the values that the inputs and outputs are.
  [[nodiscard]] std::span<const int32_t> input_values() const;
  [[nodiscard]] std::span<const int32_t> output_values() const;

  /// Each node comes after those that make its inputs.
  [[nodiscard]] size_t node_count() const;
  [[nodiscard]] Node node(size_t index) const;

  [[nodiscard]] size_t value_count() const;

  /// It may be empty, and need not be the only one.
  [[nodiscard]] const std::string& value_name(int32_t value) const;

  /// A value's elements if it is a constant, and otherwise an absent tensor.
  [[nodiscard]] Tensor constant(int32_t value) const;

  /// The part that computes the named outputs or inner values, with only the inputs that it needs.
  [[nodiscard]] Graph select(const std::vector<std::string>& names) const;

  /// The same graph, in which the optional inputs among `names` are inputs, after the others.
  [[nodiscard]] Graph requiring(const std::vector<std::string>& names) const;

  /// The same graph, with its inputs declared as `given`, which follows the rules of `infer`.
  [[nodiscard]] Graph narrow(const std::vector<ValueType>& given) const;

  /// The same computation, with the calls of the `chosen` operators replaced by their
  /// decompositions, in subgraphs too. A call stays if it has none, or that declines.
  [[nodiscard]] Graph decompose(const std::function<bool(const Schema&)>& chosen) const;

  /// Infers every dtype and shape, to a fixed point. What `given` says of an input replaces the
  /// size names that the graph declares, but must agree with its numbers, rank and dtype.
  [[nodiscard]] Inference infer(const std::vector<ValueType>& given = {}) const;

  /// What its file's reader warned of. The runtime's log got the same.
  [[nodiscard]] const std::vector<std::string>& warnings() const;

  [[nodiscard]] Runtime runtime() const;

 private:
  friend struct detail::Access;

  Graph(const Device& host, std::shared_ptr<const TenonGraph> state);

  Device host_;
  std::shared_ptr<const TenonGraph> state_;
};

/// Builds a graph in code, on one thread. Its inputs are symbolic tensors: any operator called on
/// one is checked and added, and a real tensor beside it is copied in as a constant.
class GraphBuilder {
 public:
  explicit GraphBuilder(const Runtime& runtime);

  /// Sizes with one name must be equal in every run.
  Tensor input(const std::string& name, DType dtype,
               const PartialShape& shape = PartialShape::unknown());

  /// A symbolic tensor with a copy of these elements, so that calls on it are added, not run.
  Tensor constant(const Tensor& tensor);

  /// Adds a call even if no input is symbolic. An empty `name` is made up from the operator's.
  std::vector<Tensor> add(const Operator& op, std::span<const Tensor> inputs,
                          const Attributes& attributes = {}, const CallOptions& options = {},
                          const std::string& name = {});

  void output(const std::string& name, const Tensor& value);

  /// The graph so far.
  [[nodiscard]] Graph finish() const;

 private:
  friend struct detail::Access;

  explicit GraphBuilder(std::shared_ptr<detail::Trace> trace) : trace_(std::move(trace)) {}

  std::shared_ptr<detail::Trace> trace_;
};

}  // namespace tenon
