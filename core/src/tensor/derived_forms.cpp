#include "tensor/derived_forms.hpp"

#include "tensor/tensor_state.hpp"

namespace tenon::detail {
namespace {

/// Unused forms are spared up to this many times the size of their constant.
constexpr int64_t kSparedCopies = 4;

}  // namespace

Tensor DerivedForms::get(TensorState& constant, Digest key, const std::function<Tensor()>& make) {
  std::atomic<DerivedForms*>& slot = constant.root().derived;
  DerivedForms* derived = slot.load();
  if (derived == nullptr) {
    auto fresh = std::make_unique<DerivedForms>();
    if (slot.compare_exchange_strong(derived, fresh.get())) {
      derived = fresh.release();
    }
  }

  key.add(constant.offset_in_root())
      .add_bytes(constant.shape, sizes_of(constant).size_bytes())
      .add_bytes(constant.strides, strides_of(constant).size_bytes());

  const std::scoped_lock lock(derived->mutex_);
  if (const auto found = derived->forms_.find(key); found != derived->forms_.end()) {
    return found->second.tensor;
  }

  Tensor form = as_constant(make());
  constant.drop_mapped_pages();
  derived->bytes_made_ += bytes_of(state_of(form));
  derived->forms_.emplace(key, Form{.tensor = form, .bytes_made_until = derived->bytes_made_});

  // Looking only once for each copy's worth keeps many small forms from taking quadratic time.
  if (derived->bytes_made_ >= derived->next_drop_) {
    derived->next_drop_ = derived->bytes_made_ + bytes_of(constant.root());
    derived->drop_unused(kSparedCopies * bytes_of(constant.root()));
  }
  return form;
}

void DerivedForms::trim(TensorState& constant) {
  if (DerivedForms* derived = constant.root().derived.load()) {
    const std::scoped_lock lock(derived->mutex_);
    derived->drop_unused(0);
  }
}

void DerivedForms::drop_unused(int64_t spared_bytes) {
  std::erase_if(forms_, [&](const auto& entry) {
    const Form& form = entry.second;
    return state_of(form.tensor).references == 1 &&
           bytes_made_ - form.bytes_made_until >= spared_bytes;
  });
}

}  // namespace tenon::detail
