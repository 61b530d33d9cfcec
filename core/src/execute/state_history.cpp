#include "execute/state_history.hpp"

#include <algorithm>
#include <cstring>

#include "tensor/growing.hpp"
#include "tensor/transfer.hpp"

namespace tenon::detail {
namespace {

/// The only axis on which `next` is longer, if no other size differs.
int grown_axis(const TenonTensor& old, const TenonTensor& next) {
  const Sizes before = sizes_of(old);
  const Sizes after = sizes_of(next);
  const size_t axis = std::ranges::mismatch(before, after).in1 - before.begin();
  const bool is_alone = axis < before.size() && before[axis] < after[axis] &&
                        std::ranges::equal(before.subspan(axis + 1), after.subspan(axis + 1));
  return is_alone ? static_cast<int>(axis) : History::kNoAxis;
}

/// Whether two tensors of one shape have the same bytes. Those of state that a call has appended to
/// or passed on are the very same, and any other has just been copied, which cost as much as this.
/// On another device only the first way tells, as reading it would wait for its stream.
bool have_same_bytes(TensorState& first, TensorState& second) {
  bool are_one = first.data == second.data;
  for (int axis = 0; axis < first.rank; ++axis) {
    are_one = are_one && (first.shape[axis] == 1 || first.strides[axis] == second.strides[axis]);
  }
  if (are_one || is_empty(first)) {
    return true;
  }
  return first.device->is_host() &&
         std::memcmp(state_of(on_host(first)).data, state_of(on_host(second)).data,
                     bytes_of(first)) == 0;
}

}  // namespace

History History::of_new(const StateTypes::Pair& pair) {
  using Start = StateTypes::Start::Kind;
  History history;
  for (int axis = 0; axis < std::ssize(pair.sizes); ++axis) {
    const Start start = pair.sizes[axis].kind;
    if (start == Start::growing || start == Start::window) {
      return {.kind = start == Start::window ? Kind::rewritten : Kind::appending, .row_axis = axis};
    }
    if (start == Start::renamed) {
      return {.kind = Kind::declared, .row_axis = axis};
    }
    if (start == Start::hidden) {
      history = {.kind = Kind::undecided, .row_axis = axis};
    }
  }
  return history;
}

History History::after(TensorState& old, TensorState& next) const {
  const int axis = grown_axis(old, next);
  const History rewritten{.kind = Kind::rewritten, .row_axis = axis == kNoAxis ? row_axis : axis};
  if (kind == Kind::rewritten) {
    return rewritten;
  }

  if (axis == kNoAxis) {
    const bool stands =
        std::ranges::equal(sizes_of(old), sizes_of(next)) && have_same_bytes(old, next);
    return stands ? *this : rewritten;
  }

  // A first value that starts within its memory is a window that has already dropped rows.
  if (old.shape[axis] == 0) {
    const Kind first = kind == Kind::standing ? Kind::undecided : kind;
    return next.offset_in_root() == 0 ? History{.kind = first, .row_axis = axis} : rewritten;
  }
  return have_same_bytes(old, state_of(first_rows(next, axis, old.shape[axis])))
             ? History{.kind = Kind::appending, .row_axis = axis}
             : rewritten;
}

}  // namespace tenon::detail
