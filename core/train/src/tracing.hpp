/// Turns a model, which reads and sets parameters, into a graph that takes and gives them.
#pragma once

#include <tenon/train/closure.hpp>
#include <unordered_map>
#include <vector>

#include "store.hpp"

namespace tenon::train {

struct TracedModel {
  /// Its inputs are the model's and then `reads`. Its outputs are the model's and then `writes`.
  Graph graph;
  std::vector<Stored*> reads;
  std::vector<Stored*> writes;

  /// What it read from outside the collection.
  Closure closure;
};

/// While it lives, the values of a store's parameters are symbolic.
class Tracing {
 public:
  explicit Tracing(Store& store);
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing();

  TracedModel run(const Model& model, const std::vector<ValueType>& inputs);

  Tensor value_of(Stored& parameter);
  void set(Stored& parameter, const Tensor& value);

 private:
  Store& store_;
  GraphBuilder builder_;
  std::unordered_map<const Stored*, Tensor> values_;
  std::vector<Stored*> reads_;
  std::vector<Stored*> writes_;
};

}  // namespace tenon::train
