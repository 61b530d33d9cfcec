#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <stop_token>
#include <tenon/core/attribute.hpp>
#include <tenon/core/device.hpp>
#include <tenon/core/schema.hpp>
#include <tenon/core/tensor.hpp>
#include <vector>

namespace tenon {

namespace detail {
class OperatorState;
}

/// When to give up on a call. It is heeded between nodes, within the loops of kernels, and wherever
/// a plugin asks.
struct Cancellation {
  std::optional<std::chrono::steady_clock::time_point> deadline = std::nullopt;
  std::stop_token stop = {};

  /// Whether it has a deadline, or a stop could be requested.
  [[nodiscard]] bool is_possible() const { return deadline || stop.stop_possible(); }

  /// Whether a stop was requested, or the deadline has passed by `now`.
  [[nodiscard]] bool is_due(std::chrono::steady_clock::time_point now) const {
    return stop.stop_requested() || (deadline && now >= *deadline);
  }

  /// Throws if it is due.
  void check() const;
};

/// How one operator is called.
struct CallOptions {
  /// Where it runs. By default that is the first input's device other than the host's, if any.
  std::optional<Device> device = std::nullopt;

  /// How many outputs to make. By default the optional ones are left out.
  std::optional<int> output_count = std::nullopt;

  Cancellation cancellation = {};
};

/// One version of an operator in a runtime, which it keeps alive.
class Operator {
 public:
  [[nodiscard]] const Schema& schema() const;
  [[nodiscard]] const std::string& name() const { return schema().name; }

  /// What the opened plugins offer for it, in the order of choice.
  [[nodiscard]] std::vector<KernelInfo> kernels() const;

  /// Calls it at once, or adds it to the graph of a symbolic input.
  std::vector<Tensor> operator()(std::span<const Tensor> inputs, const Attributes& attributes = {},
                                 const CallOptions& options = {}) const;

  /// Like a call, but through its decomposition. Gives nothing if it has none, or that declines.
  [[nodiscard]] std::optional<std::vector<Tensor>> decompose(std::span<const Tensor> inputs,
                                                             const Attributes& attributes = {},
                                                             const CallOptions& options = {}) const;

  /// A finished call, as its gradient needs it. The inputs are in the schema's order.
  struct Record {
    std::vector<Tensor> inputs;
    Attributes attributes;
    std::vector<Tensor> outputs;
  };

  /// Runs its gradient hook, given a gradient for each floating-point output. An input that is not
  /// wanted, or whose gradient is zero, gets an absent tensor. The results may have another dtype
  /// than the inputs, and for an elementwise operator the output's shape.
  [[nodiscard]] std::vector<Tensor> gradient(const Record& call,
                                             std::span<const Tensor> output_gradients,
                                             const std::vector<bool>& wanted,
                                             const Cancellation& cancellation = {}) const;

 private:
  friend struct detail::Access;

  Operator(const Device& host, const detail::OperatorState& state) : host_(host), state_(&state) {}

  Device host_;
  const detail::OperatorState* state_;
};

}  // namespace tenon
