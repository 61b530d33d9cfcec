#pragma once

#include <tenon/abi.h>

#include <array>
#include <tenon/sdk/tensor_view.hpp>

#include "call/hooks.hpp"
#include "device/device_state.hpp"

namespace tenon::detail {

/// One elementwise body on a few elements that already form a block. The host calls it itself, as
/// the way through the device's fusion kernel would take longer than the work.
class DirectBody {
 public:
  /// `inputs` are the body's own, in its order.
  static bool fits(const DeviceState& device, const TenonBodyDef& body, Inputs inputs,
                   const TenonTensor& output) {
    const int64_t count = count_of(output);
    bool forms_block = device.is_host() && body.block != nullptr && inputs.size() <= kMostInputs &&
                       count <= kMostElements;
    for (size_t index = 0; forms_block && count > 1 && index < inputs.size(); ++index) {
      forms_block =
          (inputs[index]->flags & TENON_TENSOR_DENSE) != 0 && count_of(*inputs[index]) == count;
    }
    return forms_block;
  }

  /// It borrows the tensors, and reads where their data is each time that it runs.
  DirectBody(const TenonBodyDef& body, AttributeSlots attributes, Inputs inputs,
             const TenonTensor& output)
      : function_(body.block),
        output_(&output),
        block_{.struct_size = sizeof(TenonBlock),
               .attribute_count = static_cast<int32_t>(attributes.size()),
               .attributes = attributes.data(),
               .count = count_of(output),
               .inputs = nullptr,
               .output = nullptr,
               .input_dtypes = nullptr,
               .output_dtype = output.dtype,
               .input_count = static_cast<int32_t>(inputs.size()),
               .data = body.data} {
    for (size_t index = 0; index < kMostInputs; ++index) {
      inputs_[index] = inputs[index < inputs.size() ? index : 0];
      dtypes_[index] = inputs_[index]->dtype;
    }
  }

  void run() {
    const std::array<const void*, kMostInputs> data = {inputs_[0]->data, inputs_[1]->data,
                                                       inputs_[2]->data};
    block_.inputs = data.data();
    block_.input_dtypes = dtypes_.data();
    block_.output = output_->data;
    function_(&block_);
  }

 private:
  static constexpr size_t kMostInputs = 3;

  /// Far fewer than would be worth a second thread.
  static constexpr int64_t kMostElements = 4096;

  static int64_t count_of(const TenonTensor& tensor) { return sdk::product(sizes_of(tensor)); }

  void (*function_)(const TenonBlock*);
  const TenonTensor* output_;
  std::array<const TenonTensor*, kMostInputs> inputs_;
  std::array<TenonDType, kMostInputs> dtypes_;
  TenonBlock block_;
};

}  // namespace tenon::detail
