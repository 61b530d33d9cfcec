// What the expressions of the elementwise operators call. `T` is never a 16-bit float.

template <typename T>
Wrapping<T> wrapping(T x) {
  return Wrapping<T>(x);
}

template <typename T>
bool is_negative(T x) {
  if constexpr (kIsSigned<T>) {
    return x < 0;
  } else {
    return false;
  }
}

template <typename T>
T magnitude(T x) {
  if constexpr (kIsFloat<T>) {
    return fabs(x);
  } else {
    return is_negative(x) ? T(-wrapping(x)) : x;
  }
}

template <typename T>
T signum(T x) {
  if (x > 0) {
    return 1;
  }
  return is_negative(x) ? T(-1) : magnitude(x);
}

template <typename T>
T truncated_remainder(T x, T y) {
  if constexpr (kIsFloat<T>) {
    return fmod(x, y);
  } else {
    return y == 0 || (kIsSigned<T> && y == T(-1)) ? T(0) : T(x % y);
  }
}

/// Whether a division that leaves this truncated remainder has rounded up.
template <typename T>
bool has_rounded_up(T rest, T y) {
  return rest != 0 && is_negative(rest) != is_negative(y);
}

template <typename T>
T floored_remainder(T x, T y) {
  const T rest = truncated_remainder(x, y);
  const T floored = has_rounded_up(rest, y) ? T(rest + y) : rest;
  if constexpr (kIsFloat<T>) {
    return copysign(floored, y);
  } else {
    return floored;
  }
}

template <typename T>
T floored_quotient(T x, T y) {
  const T rest = truncated_remainder(x, y);
  const T excess = has_rounded_up(rest, y) ? 1 : 0;
  if constexpr (kIsFloat<T>) {
    return y == 0 ? x / y : copysign(round((x - rest) / y) - excess, x / y);
  } else if (kIsSigned<T> && y == T(-1)) {
    return T(-wrapping(x));
  } else {
    return y == 0 ? T(0) : T((x / y) - excess);
  }
}

/// Exact, and wrapping. A negative exponent gives the power's whole part.
template <typename T>
T integer_power(T base, T exponent) {
  if (is_negative(exponent) && base != 1 && base != T(-1)) {
    return 0;
  }

  Wrapping<T> factor = base;
  Wrapping<T> result = 1;
  for (Wrapping<T> bits = exponent; bits != 0; bits >>= 1) {
    result *= (bits & 1) != 0 ? factor : 1;
    factor *= factor;
  }
  return T(result);
}

template <typename T>
bool keeps_a_bit(T distance) {
  return uint64_t(distance) < 8 * sizeof(T);
}

template <typename T>
T logistic(T x) {
  const T decay = exp(-fabs(x));
  return (x < 0 ? decay : T(1)) / (1 + decay);
}

template <typename T>
T gelu(T x, bool approximate, bool strict) {
  constexpr T kLinear = 1.5957691216057308;  // The square root of 8 / pi.
  constexpr T kCubic = 0.044715 * 1.5957691216057308;
  constexpr T kRootOfHalf = 0.7071067811865476;

  const T gate =
      approximate ? logistic(x * (kLinear + (kCubic * x * x))) : erfc(-x * kRootOfHalf) / 2;
  return gate == 0 && !strict ? 0 : x * gate;
}
