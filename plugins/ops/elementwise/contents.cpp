#include "contents.hpp"

#include <array>
#include <cstdint>
#include <limits>

namespace tenon::elementwise {
namespace {

using namespace sdk;

constexpr DTypeSet kFollowed = kIntegers | DType::boolean;
constexpr int kMaxFollowedInputs = 3;

/// The element if the dtype surely holds it, and otherwise unknown.
Dim if_held_by(DType dtype, Dim element) {
  const Bounds bounds = bounds_of(element);
  bool is_held = false;
  visit_dtype<kFollowed>(dtype, [&]<typename T>() {
    using Limits = std::numeric_limits<T>;
    is_held =
        bounds.lowest >= static_cast<int64_t>(Limits::min()) &&
        (sizeof(T) == sizeof(int64_t) || bounds.highest <= static_cast<int64_t>(Limits::max()));
  });
  return is_held ? element : Dim::unknown();
}

/// The element of an input that broadcasts to the element `index` of the output.
Dim operand_at(const ShapeContext& ctx, int input, const Extents& output, int64_t index) {
  const Extents shape = ctx.input(input).extents();
  int64_t offset = 0;
  int64_t stride = 1;
  for (int64_t back = 1; back <= shape.size(); ++back) {
    const int64_t size = shape[shape.size() - back];
    offset += index % size * stride;
    stride *= size;
    index /= output[output.size() - back];
  }
  // A uint64 with its top bit set looks negative.
  return if_held_by(ctx.input_dtype(input), ctx.integers(input)[offset]);
}

Dim apply_rule(ContentsRule rule, Dims operands) {
  try {
    return rule(operands);
  } catch (const Failure&) {
    // It overflowed, which is no error in a kernel.
    return Dim::unknown();
  }
}

bool is_small(const Shape& shape) {
  int64_t count = 1;
  for (const Dim size : shape) {
    if (!size.is_known() || size.is(0) || size.value() > TENON_MAX_TRACKED_ELEMENTS / count) {
      return false;
    }
    count *= size.value();
  }
  return true;
}

}  // namespace

void follow_contents(ShapeContext& ctx, ContentsRule rule, DType dtype) {
  const Shape shape = Shape::of(ctx.raw_output(0));
  DType promoted = DType::boolean;
  bool knows_any = false;
  for (int input = 0; input < ctx.input_count(); ++input) {
    if (!kFollowed.contains(ctx.input_dtype(input)) || !is_small(ctx.input(input))) {
      return;
    }
    promoted = promote(promoted, ctx.input_dtype(input));
    knows_any = knows_any || ctx.has_contents(input);
  }

  const DType result = dtype == DType::unknown ? promoted : dtype;
  if (!knows_any || !kFollowed.contains(result) || !is_small(shape)) {
    return;
  }

  const Extents sizes = shape.extents();
  const int64_t count = product(sizes);
  std::array<Dim, TENON_MAX_TRACKED_ELEMENTS> elements;
  for (int64_t index = 0; index < count; ++index) {
    std::array<Dim, kMaxFollowedInputs> operands;
    for (int input = 0; input < ctx.input_count(); ++input) {
      operands[input] = operand_at(ctx, input, sizes, index);
    }
    elements[index] = if_held_by(result, apply_rule(rule, Dims(operands).first(ctx.input_count())));
  }
  ctx.set_contents(0, Dims(elements).first(count));
}

bool surely_at_most(Dim left, Dim right) {
  if (left.is_known() && right.is_known()) {
    return left.value() <= right.value();
  }
  return bounds_of(left - right).highest <= 0;
}

}  // namespace tenon::elementwise
