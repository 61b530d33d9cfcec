#include "tensor/weight.hpp"

#include <algorithm>
#include <utility>

#include "base/small_vector.hpp"
#include "tensor/derived_forms.hpp"
#include "tensor/lineage.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

/// Freeing a smaller constant gains too little.
constexpr int64_t kFewestWeightBytes = int64_t{32} << 10;

/// Whether a view has each element of a run of its root once, as a transpose does.
bool is_rearrangement(TensorState& view) {
  SmallVector<std::pair<int64_t, int64_t>> axes;
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.shape[axis] != 1) {
      axes.emplace_back(view.strides[axis], view.shape[axis]);
    }
  }
  std::ranges::sort(axes);

  int64_t count = 1;
  for (const auto& [stride, size] : axes) {
    if (stride != std::exchange(count, count * size)) {
      return false;
    }
  }
  return true;
}

Tensor resolved(const Tensor& tensor, bool stay) {
  TensorState* state = Access::state(tensor);
  if (state == nullptr || !state->is_stand_in()) {
    return tensor;
  }

  Tensor whole = state->extras->weight->elements(state->root(), stay);
  return state->base == nullptr ? whole
                                : make_view(state_of(whole), *state, state->offset_in_root());
}

}  // namespace

void Weight::remember(TensorState& view, Tensor packed, TenonUnpacker unpacker) {
  const std::scoped_lock lock(mutex_);
  const int64_t start = view.offset_in_root();
  const int64_t stop = start + bytes_of(view);
  if (are_parts_whole_ || !is_rearrangement(view)) {
    return;
  }

  std::erase_if(parts_, [&](const Part& part) { return part.start < stop && start < part.stop; });
  Tensor layout = make_shell(*view.device, view);
  state_of(layout).set_strides(strides_of(view));
  parts_.push_back({start, stop, std::move(packed), std::move(layout), unpacker});

  int64_t held = 0;
  for (const Part& part : parts_) {
    held += part.stop - part.start;
  }
  are_parts_whole_ = held == bytes_of(view.root());
}

void Weight::let_go() {
  const std::scoped_lock lock(mutex_);
  if (are_parts_whole_ && elements_ && state_of(elements_).references == 1) {
    elements_ = {};
  }
}

void Weight::trim() {
  let_go();
  std::unique_lock lock(mutex_);
  if (!are_parts_whole_) {
    parts_.clear();
  }
  const Tensor resident = elements_;
  lock.unlock();
  if (resident) {
    DerivedForms::trim(state_of(resident));
  }
}

Tensor Weight::elements(const TensorState& root, bool stay) {
  const std::scoped_lock lock(mutex_);
  if (elements_) {
    return elements_;
  }

  Tensor whole = as_constant(make_tensor(*root.device, dtype_of(root), sizes_of(root)));
  for (const Part& part : parts_) {
    const Tensor view = make_view(state_of(whole), state_of(part.layout), part.start);
    part.unpacker(state_of(part.packed).data, &state_of(view), root.device->threads());
  }
  elements_ = stay ? whole : Tensor();
  return whole;
}

Tensor as_weight(Tensor constant) {
  const TensorState* state = Access::state(constant);
  if (state == nullptr || state->owned_bytes < kFewestWeightBytes) {
    return constant;
  }

  Tensor stand_in = as_constant(make_shell(*state->device, *state));
  inherit_lineage(stand_in, constant);
  state_of(stand_in).ensure_extras().weight = std::make_shared<Weight>(std::move(constant));
  return stand_in;
}

Tensor with_elements(const Tensor& tensor) { return resolved(tensor, false); }

Tensor with_resident_elements(const Tensor& tensor) { return resolved(tensor, true); }

Tensor readable(const Tensor& constant) {
  // A dense copy made here must not stay with the constant, as one that a kernel reads does.
  Tensor elements = with_elements(constant);
  TensorState& state = state_of(elements);
  return state.is_dense() ? elements : copy_on(state, *state.device);
}

void trim_constant(TensorState& constant) {
  DerivedForms::trim(constant);
  if (constant.is_stand_in()) {
    constant.extras->weight->trim();
  }
}

}  // namespace tenon::detail
