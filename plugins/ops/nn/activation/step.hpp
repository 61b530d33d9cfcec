#pragma once

namespace tenon::nn {

/// An activation is a short program on a value and one that it keeps aside. Each step stands
/// for an operator, so that every spelling of a function keeps its own results.
struct Step {
  enum class Kind {
    add,
    multiply,
    divide,
    clip,
    sigmoid,
    swish,  ///< The value times its sigmoid.
    tanh,
    gelu,        ///< With `first` not 0, the strict one.
    keep,        ///< Sets the value aside.
    swap,        ///< Exchanges the value with the one kept.
    times_kept,  ///< Multiplies by the one kept.
    rectify,     ///< Takes the one kept, where that is positive.
  };

  Kind kind;
  float first = 0;
  float second = 0;
};

}  // namespace tenon::nn
