#include "call/contents.hpp"

#include <algorithm>
#include <tenon/sdk/tensor_view.hpp>
#include <utility>

#include "base/extents.hpp"

namespace tenon::detail {
namespace {

template <typename Integer>
TenonDim element_as_dim(Integer element, bool needs) {
  const auto number = static_cast<int64_t>(element);
  if (std::is_same_v<Integer, uint64_t> && number < 0) {
    return needs ? INT64_MAX : TENON_DIM_UNKNOWN;
  }
  if (!is_known(number)) {
    return needs ? TENON_DIM_UNKNOWN - 1 : TENON_DIM_UNKNOWN;
  }
  return number;
}

}  // namespace

void Contents::read(size_t input, const TenonTensor& tensor, bool needs) {
  const sdk::TensorView view(tensor);
  if (view.dtype() == DType::int64 && std::ranges::all_of(view.elements<int64_t>(), is_known)) {
    point_at(input, tensor.data);
    return;
  }

  sdk::visit_dtype(view.dtype(), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      std::vector<TenonDim> dims(view.count());
      std::ranges::transform(view.elements<T>(), dims.begin(),
                             [needs](T element) { return element_as_dim(element, needs); });
      set(input, std::move(dims));
    } else {
      std::vector<double>& reals = reals_.emplace_front(view.count());
      std::ranges::transform(view.elements<T>(), reals.begin(),
                             [](T element) { return static_cast<sdk::Widened<T>>(element); });
      point_at(input, reals.data());
    }
  });
}

void Contents::set(size_t input, std::vector<TenonDim> elements) {
  point_at(input, integers_.emplace_front(std::move(elements)).data());
}

void Contents::point_at(size_t input, const void* elements) {
  // Null means unknown, so the elements of an empty tensor need an address too.
  static constexpr TenonDim kNoElement = 0;
  pointers_.resize(input_count_, nullptr);
  pointers_[input] = elements != nullptr ? elements : &kNoElement;
}

}  // namespace tenon::detail
