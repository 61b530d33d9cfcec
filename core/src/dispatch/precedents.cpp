#include "dispatch/precedents.hpp"

#include <algorithm>
#include <bit>

#include "call/direct_body.hpp"

namespace tenon::detail {
namespace {

struct Precedent {
  static constexpr int kMostRank = 4;
  static constexpr int kSizeBits = 12;
  static constexpr size_t kMostInputs = 3;
  static constexpr size_t kMostPlaces = 16;

  /// Spells out the call's shape and count of inputs. It is never 0.
  uint64_t signature : 56;
  uint64_t place : 4;
  uint64_t output_dtype : 4;
};

/// 0 unless the call has no attributes, and its inputs are dense numbers on the host that have one
/// dtype and one small shape.
[[gnu::always_inline]] inline uint64_t signature_of(const Call& call) {
  const TenonTensor* first = call.inputs.empty() ? nullptr : call.inputs[0];
  if (first == nullptr || !call.attributes.empty() || call.inputs.size() > Precedent::kMostInputs ||
      first->rank > Precedent::kMostRank || first->dtype == TENON_BOOL) {
    return 0;
  }

  const DeviceState* device = state_of(*first).device;
  if (!device->is_host() || (call.setting.device != nullptr && call.setting.device != device)) {
    return 0;
  }
  for (const TenonTensor* input : call.inputs) {
    if (input == nullptr || input->data == nullptr || state_of(*input).device != device ||
        !state_of(*input).is_dense() || input->dtype != first->dtype ||
        input->rank != first->rank) {
      return 0;
    }
  }

  // The count leads, and so tells the rank too.
  uint64_t signature = call.inputs.size();
  for (int axis = 0; axis < first->rank; ++axis) {
    const auto size = static_cast<uint64_t>(first->shape[axis]);
    const auto differs = [&](const TenonTensor* one) {
      return one->shape[axis] != first->shape[axis];
    };
    if (size >> Precedent::kSizeBits != 0 || std::ranges::any_of(call.inputs, differs)) {
      return 0;
    }
    signature = (signature << Precedent::kSizeBits) + size;
  }
  return signature;
}

}  // namespace

void set_precedent(const Call& call, const Choices& choices, size_t place,
                   const TenonTensor& output) {
  static_assert(sdk::kDTypes.size() < 16);
  const uint64_t signature = signature_of(call);
  if (signature != 0 && place < Precedent::kMostPlaces && !call.op.schema.has_view &&
      std::ranges::equal(sizes_of(output), sizes_of(*call.inputs[0]))) {
    const Precedent precedent{.signature = signature,
                              .place = place,
                              .output_dtype = static_cast<uint64_t>(output.dtype)};
    choices.precedents[call.inputs[0]->dtype].store(std::bit_cast<uint64_t>(precedent),
                                                    std::memory_order_relaxed);
  }
}

bool follow_precedent(const Call& call, std::span<Tensor> outputs) {
  const uint64_t signature = signature_of(call);
  if (signature == 0) {
    return false;
  }

  const TensorState& first = state_of(*call.inputs[0]);
  const Choices& choices = call.op.choices();
  const auto precedent =
      std::bit_cast<Precedent>(choices.precedents[first.dtype].load(std::memory_order_relaxed));
  if (precedent.signature != signature) {
    return false;
  }

  auto* output = new TensorState(*first.device);
  outputs[0] = Access::adopt(output);
  output->dtype = precedent.output_dtype;
  output->set_shape(sizes_of(first));
  output->allocate();
  DirectBody(choices.by_dtype[first.dtype][precedent.place]->body, {}, call.inputs, *output).run();
  return true;
}

}  // namespace tenon::detail
