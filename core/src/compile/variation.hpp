#pragma once

#include <tenon/abi.h>

#include <algorithm>
#include <vector>

#include "call/hooks.hpp"

namespace tenon::detail {

/// Which sizes of a function's inputs have changed from one shape to another.
class Variation {
 public:
  /// An input that has changed its rank starts afresh.
  void observe(Inputs inputs) {
    sizes_.resize(inputs.size());
    for (size_t input = 0; input < inputs.size(); ++input) {
      const Sizes given = sizes_of(*inputs[input]);
      std::vector<TenonDim>& sizes = sizes_[input];
      if (sizes.size() != given.size()) {
        sizes.assign(given.begin(), given.end());
      }
      std::ranges::transform(sizes, given, sizes.begin(), [](TenonDim before, TenonDim now) {
        return before == now ? now : TENON_DIM_UNKNOWN;
      });
    }
  }

  [[nodiscard]] bool has_varied(size_t input, size_t axis) const {
    return input < sizes_.size() && sizes_[input][axis] == TENON_DIM_UNKNOWN;
  }

 private:
  std::vector<std::vector<TenonDim>> sizes_;
};

}  // namespace tenon::detail
