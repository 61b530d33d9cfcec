#pragma once

#include <cstdint>

#include "cublas/epilogue.hpp"
#include "windows.hpp"

namespace tenon::nn {

/// A convolution or one of its gradients. Its weight has the channels where its images have theirs.
struct ConvTask {
  /// What is computed, from the left and the right operand.
  enum class Result : uint8_t {
    output,           ///< From x and the weight.
    input_gradient,   ///< From the upstream gradient and the weight.
    weight_gradient,  ///< From the upstream gradient and x.
  };

  Result result;
  sdk::DType dtype;
  Windows windows;
  cuda::Epilogue epilogue = {};

  [[nodiscard]] sdk::Extents left_shape() const {
    return result == Result::output ? windows.input_shape() : windows.output_shape();
  }

  [[nodiscard]] sdk::Extents right_shape() const {
    return result == Result::weight_gradient ? windows.input_shape() : windows.weight_shape();
  }

  [[nodiscard]] sdk::Extents result_shape() const {
    if (result == Result::output) {
      return windows.output_shape();
    }
    return result == Result::input_gradient ? windows.input_shape() : windows.weight_shape();
  }

  /// The result, as an epilogue sees it.
  [[nodiscard]] cuda::OutputLayout layout() const {
    const sdk::Extents shape = result_shape();
    return {.dtype = dtype,
            .count = sdk::product(shape),
            .channels = shape[1],
            .inner = windows.strides_of(shape)[1]};
  }
};

}  // namespace tenon::nn
