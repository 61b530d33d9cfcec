#include "base/extents.hpp"

#include "base/limits.hpp"
#include "base/raise.hpp"

namespace tenon::detail {

void reject_sizes(Sizes sizes) {
  const bool negative = std::ranges::any_of(sizes, [](int64_t size) { return size < 0; });
  reject("the shape {} {}", sdk::tuple_text(sizes),
         negative ? "has a negative size" : "is too large: its size does not fit in 64 bits");
}

void check_rank(int64_t rank) {
  if (rank > kMaxRank) {
    reject("rank {} exceeds the limit of {}", rank, kMaxRank);
  }
}

Reach reach_of(Sizes sizes, Sizes strides) {
  if (std::ranges::find(sizes, 0) != sizes.end()) {
    return {};
  }

  Reach reach{.begin = 0, .end = 1};
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    int64_t step = 0;
    int64_t& side = strides[axis] < 0 ? reach.begin : reach.end;
    if (__builtin_mul_overflow(sizes[axis] - 1, strides[axis], &step) ||
        __builtin_add_overflow(side, step, &side)) {
      reject("the strides {} reach beyond 64 bits", sdk::tuple_text(strides));
    }
  }
  return reach;
}

PartialShape partial_shape_of(const TenonTensor& tensor) {
  if (tensor.rank == TENON_RANK_UNKNOWN) {
    return PartialShape::unknown();
  }

  std::vector<Size> sizes;
  for (const TenonDim dim : sizes_of(tensor)) {
    sizes.push_back(is_known(dim) ? Size(dim) : Size("?"));
  }
  return sizes;
}

std::string type_text(DType dtype, const PartialShape& shape) {
  return format("{} {}", name_of(dtype), to_string(shape));
}

std::string type_text(const TenonTensor& tensor) {
  return type_text(dtype_of(tensor), partial_shape_of(tensor));
}

bool fits(const TenonTensor& actual, const TenonTensor& expected) {
  if (actual.dtype != expected.dtype) {
    return false;
  }
  if (actual.rank == TENON_RANK_UNKNOWN || expected.rank == TENON_RANK_UNKNOWN) {
    return true;
  }
  return std::ranges::equal(sizes_of(actual), sizes_of(expected), [](TenonDim one, TenonDim other) {
    return one == other || !is_known(one) || !is_known(other);
  });
}

}  // namespace tenon::detail
