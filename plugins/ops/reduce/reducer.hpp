#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace tenon::reduce {

/// The loops of one way to combine elements of one type. `length` is never 0.
struct Reducer {
  /// Combines each of `count` adjacent rows of `length` elements into one result.
  void (*rows)(const void* x, int64_t count, int64_t length, void* results);

  /// Combines `length` rows, `pitch` elements apart, into one row of `width` results.
  void (*columns)(const void* x, int64_t length, int64_t pitch, int64_t width, void* results);
};

/// The ways to combine elements. Signed integers are added and multiplied as unsigned, and wrap.
struct Add {
  template <typename T>
  static constexpr T kIdentity = 0;

  template <typename T>
  static T combine(T left, T right) {
    return left + right;
  }
};

struct Multiply {
  template <typename T>
  static T combine(T left, T right) {
    return left * right;
  }
};

template <typename T>
bool is_nan(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    return __builtin_isnan(value);
  } else {
    return false;
  }
}

struct Greatest {
  template <typename T>
  static constexpr T kIdentity = std::is_floating_point_v<T> ? -std::numeric_limits<T>::infinity()
                                                             : std::numeric_limits<T>::lowest();

  template <typename T>
  static T combine(T left, T right) {
    return left > right || is_nan(left) ? left : right;
  }
};

struct Least {
  template <typename T>
  static constexpr T kIdentity = std::is_floating_point_v<T> ? std::numeric_limits<T>::infinity()
                                                             : std::numeric_limits<T>::max();

  template <typename T>
  static T combine(T left, T right) {
    return left < right || is_nan(left) ? left : right;
  }
};

/// The float32 loops, for the widest vectors that the processor has.
Reducer vector_reducer(Add operation);
Reducer vector_reducer(Greatest operation);
Reducer vector_reducer(Least operation);

template <typename Operation, typename T>
T combine_row(const T* elements, int64_t length) {
  // The compiler vectorises an integer total by itself, but may not reorder a floating-point one.
  constexpr int64_t kChains = std::is_floating_point_v<T> ? 4 : 1;

  // Rounding errors grow with the length of a chain.
  constexpr int64_t kLongestChain = 32;
  if (std::is_floating_point_v<T> && length > kChains * kLongestChain) {
    const int64_t half = length / 2;
    return Operation::combine(combine_row<Operation>(elements, half),
                              combine_row<Operation>(elements + half, length - half));
  }

  std::array<T, kChains> chains;
  chains.fill(Operation::template kIdentity<T>);
  int64_t index = 0;
  for (; index + kChains <= length; index += kChains) {
    for (int64_t chain = 0; chain < kChains; ++chain) {
      chains[chain] = Operation::combine(chains[chain], elements[index + chain]);
    }
  }
  for (int64_t chain = 1; chain < kChains; ++chain) {
    chains[0] = Operation::combine(chains[0], chains[chain]);
    if (index < length) {
      chains[0] = Operation::combine(chains[0], elements[index++]);
    }
  }
  return chains[0];
}

template <typename Operation, typename T>
void combine_rows(const void* x, int64_t count, int64_t length, void* results) {
  for (int64_t row = 0; row < count; ++row) {
    static_cast<T*>(results)[row] =
        combine_row<Operation>(static_cast<const T*>(x) + (row * length), length);
  }
}

template <typename Operation, typename T>
void combine_columns(const void* x, int64_t length, int64_t pitch, int64_t width, void* results) {
  T* __restrict totals = static_cast<T*>(results);
  __builtin_memcpy(totals, x, width * sizeof(T));

  for (int64_t row = 1; row < length; ++row) {
    const T* __restrict elements = static_cast<const T*>(x) + (row * pitch);
    for (int64_t column = 0; column < width; ++column) {
      totals[column] = Operation::combine(totals[column], elements[column]);
    }
  }
}

template <typename Operation, typename T>
Reducer reducer_for() {
  if constexpr (std::is_same_v<T, float>) {
    return vector_reducer(Operation());
  } else {
    return {.rows = combine_rows<Operation, T>, .columns = combine_columns<Operation, T>};
  }
}

}  // namespace tenon::reduce
