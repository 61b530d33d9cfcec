/// Reverse-mode gradients of recorded calls, on real and on symbolic tensors alike.
#pragma once

#include <cstdint>
#include <string_view>
#include <tenon/core/observer.hpp>
#include <tenon/core/operator.hpp>
#include <tenon/core/tensor.hpp>
#include <vector>

namespace tenon {

/// What `backward` does with a tensor's gradient.
enum class GradRequest : uint8_t {
  write,  ///< It replaces the one before, with zeros if the result does not depend on it.
  add,    ///< It is added to the one before.
  none,   ///< It is not computed.
};

std::string_view name_of(GradRequest request);

/// Makes a floating-point tensor a variable, whose gradient starts at zero. It forgets how the
/// tensor was computed.
void attach_grad(const Tensor& tensor, GradRequest request = GradRequest::write);

/// Whether a tensor is a variable, or was recorded as depending on one.
[[nodiscard]] bool is_tracked(const Tensor& tensor);

/// A variable's gradient, with its dtype, shape and device.
[[nodiscard]] Tensor grad(const Tensor& variable);

void zero_grad(const Tensor& variable);

/// The same elements, through which no gradient flows.
[[nodiscard]] Tensor detach(const Tensor& tensor);

/// While it lives, this thread's calls that depend on a variable are recorded. Scopes nest, and
/// `Recording pause(false)` suspends an outer one.
class Recording {
 public:
  explicit Recording(bool enabled = true);
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording();

 private:
  CallObserver* outer_;
};

[[nodiscard]] bool is_recording();

struct BackwardOptions {
  /// Keeps the tensors that the calls saved, so that they can be differentiated again.
  bool keep = false;

  /// Without `keep`, a pass that was given up cannot be repeated: record the calls again.
  Cancellation cancellation = {};
};

/// Gives each variable that `result` depends on the gradient of `sum(result * head)`. The head
/// gradient has the result's shape, and is all ones if absent. A failure changes no gradient.
/// Any other gradient that this thread's pass before wrote becomes zero.
void backward(const Tensor& result, const Tensor& head = {}, const BackwardOptions& options = {});

/// The same for the total over several results. `heads` is empty, or has one entry for each.
void backward(const std::vector<Tensor>& results, const std::vector<Tensor>& heads = {},
              const BackwardOptions& options = {});

struct GradientOptions {
  /// As for `backward`.
  std::vector<Tensor> heads = {};
  bool keep = false;

  /// Records the gradients' own calls, so that they have gradients in turn. It implies `keep`.
  bool record = false;

  Cancellation cancellation = {};
};

/// Returns the gradient for each of `inputs`, which must be tracked, and changes no variable's.
/// They may share memory with each other and with the heads.
[[nodiscard]] std::vector<Tensor> gradients(const std::vector<Tensor>& results,
                                            const std::vector<Tensor>& inputs,
                                            const GradientOptions& options = {});

}  // namespace tenon
