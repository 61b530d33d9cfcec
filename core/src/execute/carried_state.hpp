#pragma once

#include <cstdint>
#include <span>
#include <tenon/core/function.hpp>
#include <vector>

#include "execute/function_state.hpp"
#include "execute/state_history.hpp"

namespace tenon::detail {

/// The state that a session carries. No tensor outside it shares its memory, and no two of its own
/// do, so a run may write rows behind any of them. A member that throws changes nothing.
class CarriedState {
 public:
  /// The function must outlive it.
  explicit CarriedState(const FunctionState& function);

  /// A copy that shares nothing.
  [[nodiscard]] CarriedState clone() const;

  /// Runs `function`, which is its own or a variant of that, on `inputs` with the state in their
  /// gaps. It keeps the next state, and leaves gaps for that in the outputs.
  std::vector<Tensor> advance(FunctionState& function, const std::vector<Tensor>& inputs,
                              const RunOptions& options);

  /// Fills in the types that the state has in a call with the other `types`.
  void complete(const FunctionState& function, std::vector<ValueType>& types) const;

  [[nodiscard]] NamedTensors read() const;
  void set(const NamedTensors& values);
  void reset();

  [[nodiscard]] int64_t length() const;
  void truncate(int64_t length);

 private:
  [[nodiscard]] std::span<const StateTypes::Pair> pairs() const;
  [[nodiscard]] std::vector<size_t> unset_pairs() const;

  /// A pair's value, or else the graph's own for it. It may be absent.
  [[nodiscard]] const Tensor& value_of(size_t pair) const;

  /// The state, with each pair that has no value yet as it starts for these inputs.
  [[nodiscard]] std::vector<Tensor> started(const FunctionState& function,
                                            const std::vector<Tensor>& inputs) const;

  /// The first call, which also shows whether each size that was taken to be fixed is.
  std::vector<Tensor> begin(FunctionState& function, const std::vector<Tensor>& inputs,
                            const RunOptions& options);

  /// Adds to the error of a first call that it may come from how the state has started.
  [[noreturn]] void rethrow_with_start(const Error& error, std::span<const Tensor> state) const;

  /// Takes the next state out of the outputs of a run on `past`.
  void keep(const FunctionState& function, std::span<const Tensor> past,
            std::vector<Tensor>& outputs);

  DeviceState* device_;
  const StateTypes* types_;

  /// Per pair. A value is absent until a call makes it or it is set.
  std::vector<Tensor> values_;
  std::vector<History> histories_;
};

}  // namespace tenon::detail
