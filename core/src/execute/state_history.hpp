#pragma once

#include <cstdint>

#include "execute/state_types.hpp"
#include "tensor/tensor_state.hpp"

namespace tenon::detail {

/// What calls have done to one pair of a session's state. That tells its length, and whether its
/// first rows are what it once was, so that it can be cut back to them.
struct History {
  static constexpr int kNoAxis = -1;

  enum class Kind : uint8_t {
    /// No call has changed it, or none since the one that made it, like an encoder's output.
    standing,

    /// It was made or set, and only a further call will show whether it stands or grows.
    undecided,

    /// Its file says that it grows, which no call has shown yet.
    declared,

    /// Calls only add rows behind its old ones.
    appending,

    rewritten,
  };

  /// Of a value that no call has seen.
  static History of_new(const StateTypes::Pair& pair);

  /// Once a call has made `next` of `old`.
  [[nodiscard]] History after(TensorState& old, TensorState& next) const;

  Kind kind = Kind::standing;

  /// Along which it has grown, or may.
  int row_axis = kNoAxis;
};

}  // namespace tenon::detail
