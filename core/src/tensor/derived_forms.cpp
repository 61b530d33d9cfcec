#include "tensor/derived_forms.hpp"

#include "tensor/tensor_state.hpp"

namespace tenon::detail {

Tensor DerivedForms::get(TensorState& constant, Digest key, const std::function<Tensor()>& make) {
  std::atomic<DerivedForms*>& slot = constant.root().derived;
  DerivedForms* derived = slot.load();
  if (derived == nullptr) {
    auto fresh = std::make_unique<DerivedForms>();
    if (slot.compare_exchange_strong(derived, fresh.get())) {
      derived = fresh.release();
    }
  }

  key.add_address(constant.data)
      .add_bytes(constant.shape, sizes_of(constant).size_bytes())
      .add_bytes(constant.strides, strides_of(constant).size_bytes());

  const std::scoped_lock lock(derived->mutex_);
  auto found = derived->forms_.find(key);
  if (found == derived->forms_.end()) {
    found = derived->forms_.emplace(key, as_constant(make())).first;
    constant.drop_mapped_pages();
  }
  return found->second;
}

}  // namespace tenon::detail
