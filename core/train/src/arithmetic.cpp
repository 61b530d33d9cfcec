#include "arithmetic.hpp"

#include <tenon/core/runtime.hpp>

#include "reject.hpp"

namespace tenon::train {
namespace {

Tensor call_on(const char* op, const std::vector<Tensor>& inputs,
               const Attributes& attributes = {}) {
  return inputs[0].device().runtime().call(op, inputs, attributes);
}

}  // namespace

Tensor zeros_like(const Tensor& like) { return call_on("zeros_like", {like}); }

Tensor ones_like(const Tensor& like) { return call_on("ones_like", {like}); }

Tensor sum_of(const Tensor& first, const Tensor& second) { return call_on("add", {first, second}); }

Tensor converted(const Tensor& tensor, DType dtype) {
  return tensor.dtype() == dtype ? tensor : call_on("cast", {tensor}, {{"dtype", dtype}});
}

Tensor summed_like(const Tensor& gradient, const Tensor& like) {
  return call_on("sum_like", {gradient, like});
}

Tensor placed_like(const Tensor& gradient, const Tensor& like) {
  const Tensor typed = converted(gradient, like.dtype());
  return typed.is_symbolic() || like.is_symbolic() ? typed : typed.to(like.device());
}

Tensor head_for(const Tensor& result, const Tensor& head) {
  if (!sdk::kFloats.contains(result.dtype())) {
    reject("a result of dtype {} has no gradient", name_of(result.dtype()));
  }
  if (!head) {
    return ones_like(result);
  }

  const PartialShape given = head.partial_shape();
  const PartialShape wanted = result.partial_shape();
  if (!given.is_known() || !wanted.is_known()) {
    return placed_like(call_on("match_shape", {head, result}), result);
  }
  if (given != wanted) {
    reject("the head gradient must have the result's shape {}, but has shape {}", to_string(wanted),
           to_string(given));
  }
  return placed_like(head, result);
}

}  // namespace tenon::train
