#include "store.hpp"

#include <tenon/core/text.hpp>
#include <utility>

#include "arithmetic.hpp"
#include "reads.hpp"
#include "reject.hpp"

namespace tenon::train {
namespace {

/// FNV-1a, which unlike std::hash is the same in every build.
int64_t name_hash(std::string_view name) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : name) {
    hash = (hash ^ byte) * 0x100000001B3;
  }
  return static_cast<int64_t>(hash);
}

Initializer default_initializer(const Blank& blank) {
  const bool is_weight = blank.shape.rank() >= 2 && sdk::kFloats.contains(blank.dtype);
  return is_weight ? initializers::fan_in() : initializers::constant(0);
}

}  // namespace

Tensor Stored::adopted(const Tensor& tensor) const {
  const PartialShape given = tensor.partial_shape();
  if (tensor.dtype() != dtype || !merged(shape, given)) {
    reject("parameter '{}' is {}, and cannot be set to {}", printable(name),
           type_text(dtype, shape), type_text(tensor.dtype(), given));
  }

  Tensor own = detach(tensor);
  if (!own.is_symbolic()) {
    own = own.to(device).dense();
  }
  attach_grad(own, request);
  return own;
}

void Stored::commit(Tensor tensor) {
  shape = tensor.shape();
  value = std::move(tensor);
}

const Tensor& Stored::initialized(int64_t seed) {
  if (value) {
    return value;
  }
  if (!shape.is_known()) {
    reject("parameter '{}' has the open shape {}: infer, compile or load its collection first",
           printable(name), to_string(shape));
  }

  const Recording pause(false);
  const Untraced once;
  const Blank blank{device, dtype, shape.known(), seed, name_hash(name)};
  const Tensor first = (initializer ? initializer : default_initializer(blank))(blank);
  commit(adopted(converted(first, dtype)));
  return value;
}

std::optional<PartialShape> merged(const PartialShape& first, const PartialShape& second) {
  if (!first.has_rank() || !second.has_rank()) {
    return first.has_rank() ? first : second;
  }

  std::vector<Size> sizes = first.sizes();
  if (sizes.size() != second.sizes().size()) {
    return std::nullopt;
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    const Size& other = second.sizes()[axis];
    if (other.is_known() && sizes[axis].is_known() && other != sizes[axis]) {
      return std::nullopt;
    }
    sizes[axis] = other.is_known() ? other : sizes[axis];
  }
  return PartialShape(std::move(sizes));
}

std::string type_text(DType dtype, const PartialShape& shape) {
  return fmt::format("{} {}", name_of(dtype), to_string(shape));
}

}  // namespace tenon::train
