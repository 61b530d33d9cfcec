#pragma once

#include <memory>
#include <span>
#include <string>

#include "dispatch/dispatcher.hpp"
#include "graph/draft.hpp"
#include "infer/inferrer.hpp"

namespace tenon::detail {

/// What is behind a GraphBuilder and its symbolic tensors. It infers each call as it is added.
class Trace : public std::enable_shared_from_this<Trace> {
 public:
  explicit Trace(const Runtime& runtime) : host_(runtime), inferrer_(draft_.body()) {}

  Tensor add_input(ValueType type);
  Tensor add_constant(const Tensor& tensor, const std::string& name = "");

  /// A call that fails is not added.
  void add(const Call& call, std::span<Tensor> outputs, std::string_view name);

  void add_output(const std::string& name, const Tensor& tensor);

  [[nodiscard]] Graph finish() const;

  /// Held while the host's code is building it: see `begin_building`.
  std::shared_ptr<const void> unfinished;

  [[nodiscard]] DimStore& dims() { return inferrer_.dims(); }
  [[nodiscard]] PartialShape shape_of(int32_t value) { return inferrer_.shape_of(value); }

  /// A tensor without elements, whose dims are this trace's.
  [[nodiscard]] Tensor type_of(const Tensor& symbolic);

  /// Absent unless inference knows them all.
  [[nodiscard]] Tensor elements_of(const Tensor& symbolic);

 private:
  /// A real tensor becomes a constant.
  int32_t value_of(TensorState& tensor, const std::string& name = "");
  Tensor symbol_for(int32_t value);

  Device host_;
  Draft draft_;
  Inferrer inferrer_;
};

/// A new tensor that is the same memory, or the same value of a trace.
Tensor alias_of(TensorState& tensor);

}  // namespace tenon::detail
