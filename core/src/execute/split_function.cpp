#include "execute/split_function.hpp"

#include <chrono>
#include <numeric>
#include <utility>

#include "device/runtime_state.hpp"

namespace tenon::detail {

SplitFunction::SplitFunction(Split parts, DeviceState& device, const CompileOptions& options)
    : head_graph_(device.runtime(), std::move(parts.head)),
      tail_graph_(device.runtime(), std::move(parts.tail)),
      head_(head_graph_, device, options),
      tail_(tail_graph_, device, options) {
  head_.keep_whole();
  tail_.keep_whole();
}

std::vector<Tensor> SplitFunction::run(std::span<const Tensor> inputs, const RunOptions& options) {
  RunOptions part = options;
  part.outputs = {};
  const std::vector<Tensor> handed_on = head_.run(inputs, part);

  std::vector<std::chrono::nanoseconds> times;
  part.outputs = options.outputs;
  part.step_times = options.step_times == nullptr ? nullptr : &times;
  std::vector<Tensor> outputs = tail_.run(handed_on, part);
  if (!times.empty() && !options.step_times->empty()) {
    options.step_times->back() =
        std::reduce(times.begin(), times.end(), options.step_times->back());
  }
  return outputs;
}

void SplitFunction::trim() {
  head_.trim();
  tail_.trim();
}

}  // namespace tenon::detail
