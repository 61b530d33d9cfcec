#include <cstring>
#include <tenon/core/tensor.hpp>
#include <tenon/sdk/tensor_view.hpp>

#include "dispatch/observation.hpp"
#include "dispatch/trace.hpp"
#include "tensor/bools.hpp"
#include "tensor/lineage.hpp"
#include "tensor/sharing.hpp"
#include "tensor/tensor_state.hpp"
#include "tensor/transfer.hpp"

namespace tenon {

using detail::Access;
using detail::real_state_of;
using detail::reject;
using detail::state_of;

Tensor Tensor::empty(const Device& device, DType dtype, const Shape& shape) {
  return detail::make_tensor(Access::state(device), dtype, shape);
}

Tensor Tensor::copy_of(const Device& device, DType dtype, const Shape& shape,
                       const void* elements) {
  Tensor tensor = empty(device, dtype, shape);
  detail::TensorState& state = *tensor.state_;
  const int64_t bytes = detail::bytes_of(state);
  if (!state.device->is_host()) {
    state.device->copy(TENON_COPY_TO_DEVICE, state.data, elements, bytes);
  } else if (bytes > 0) {
    std::memcpy(state.data, elements, bytes);
  }

  if (dtype == DType::boolean && detail::has_odd_bools(elements, bytes)) {
    detail::settle_bools(state);
  }
  return tensor;
}

Tensor Tensor::over(const Device& device, DType dtype, const Shape& shape, void* data,
                    std::span<const int64_t> strides, std::function<void()> release) {
  Tensor tensor = detail::make_shell(Access::state(device), dtype, shape);
  detail::TensorState& state = *tensor.state_;
  if (detail::bytes_of(state) > 0 &&
      (data == nullptr || reinterpret_cast<uintptr_t>(data) % element_bytes(dtype) != 0)) {
    reject("the data of a {} tensor is null or misaligned", name_of(dtype));
  }

  if (!strides.empty()) {
    if (std::ssize(strides) != shape.rank()) {
      reject("the shape {} needs {} strides, not {}", to_string(shape), shape.rank(),
             strides.size());
    }
    detail::reach_of(shape, strides);
    state.set_strides(strides);
  }
  state.data = data;
  detail::share_for_good(state);
  state.ensure_extras().release = std::move(release);
  return tensor;
}

bool Tensor::is_symbolic() const { return state_of(*this).is_symbolic(); }

DType Tensor::dtype() const { return detail::dtype_of(state_of(*this)); }

Device Tensor::device() const { return Access::handle(*state_of(*this).device); }

Shape Tensor::shape() const {
  return is_symbolic() ? partial_shape().known() : Shape(detail::sizes_of(*state_));
}

PartialShape Tensor::partial_shape() const {
  return is_symbolic() ? state_->extras->trace->shape_of(state_->extras->trace_value)
                       : PartialShape(shape());
}

int64_t Tensor::rank() const {
  return is_symbolic() ? std::ssize(partial_shape().sizes()) : state_->rank;
}

int64_t Tensor::count() const { return shape().count(); }

std::span<const int64_t> Tensor::strides() const {
  return detail::strides_of(real_state_of(*this));
}

bool Tensor::is_dense() const { return real_state_of(*this).is_dense(); }

const void* Tensor::data() const { return real_state_of(*this).data; }

void* Tensor::mutable_data() const {
  real_state_of(*this).begin_write();
  detail::share_for_good(*state_);
  return state_->data;
}

Tensor Tensor::to(const Device& device) const {
  return detail::report_copy(*this,
                             detail::placed(real_state_of(*this), Access::state(device), false));
}

Tensor Tensor::dense() const {
  detail::TensorState& state = real_state_of(*this);
  return detail::report_copy(*this, detail::placed(state, *state.device, true));
}

Tensor Tensor::clone() const {
  detail::TensorState& state = real_state_of(*this);
  return detail::report_copy(*this, detail::copy_on(state, *state.device));
}

Tensor Tensor::alias() const { return detail::alias_of(state_of(*this)); }

uint64_t Tensor::version() const {
  return state_of(*this).root().version.load(std::memory_order_relaxed);
}

std::shared_ptr<void> Tensor::attachment() const {
  return state_of(*this).extras == nullptr ? nullptr : state_->extras->attachment;
}

void Tensor::set_attachment(std::shared_ptr<void> object) const {
  state_of(*this).ensure_extras().attachment = std::move(object);
  if (state_->lineage != nullptr) [[unlikely]] {
    detail::note_attachment(*state_);
  }
}

void Tensor::assign(const Tensor& source) const {
  detail::report_assignment(*this, source);
  detail::assign(real_state_of(source), real_state_of(*this));
}

Tensor Tensor::readable_as(DType dtype) const {
  if (this->dtype() != dtype) {
    reject("the tensor holds {}, not {}", name_of(this->dtype()), name_of(dtype));
  }
  return detail::on_host(real_state_of(*this));
}

void Tensor::require_one_element() const {
  if (count() != 1) {
    reject("a tensor of shape {} is not one element", to_string(shape()));
  }
}

std::vector<double> Tensor::to_doubles() const {
  const Tensor host = detail::on_host(real_state_of(*this));
  const sdk::TensorView view(*host.state_);
  std::vector<double> numbers(view.count());
  sdk::visit_dtype(view.dtype(), [&]<typename T>() {
    std::ranges::transform(view.elements<T>(), numbers.begin(), [](T element) {
      return static_cast<double>(static_cast<sdk::Widened<T>>(element));
    });
  });
  return numbers;
}

}  // namespace tenon
