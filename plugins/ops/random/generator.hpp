/// The random numbers themselves. Every device compiles this file, which therefore includes nothing
/// and uses only arithmetic that IEEE 754 rounds in one way.
#pragma once

#ifdef __CUDACC__
#define TENON_RANDOM_FUNCTION __device__ inline
#else
#define TENON_RANDOM_FUNCTION inline
#endif

namespace tenon::random {

using Half = unsigned int;
using Word = unsigned long long;

/// Elements 2n and 2n + 1 of a tensor come from block n.
template <typename T>
struct Pair {
  T even;
  T odd;
};

using Block = Pair<Word>;

/// Philox 4x32-10 (Salmon and others, 2011), with the block's index in the low half of its counter.
TENON_RANDOM_FUNCTION Block block_at(Word key, Word counter, Word index) {
  constexpr int kRounds = 10;
  Half keys[] = {static_cast<Half>(key), static_cast<Half>(key >> 32U)};
  Block block{index, counter};
  for (int round = 0; round < kRounds; ++round) {
    const Word first = Word{0xD2511F53} * static_cast<Half>(block.even);
    const Word second = Word{0xCD9E8D57} * static_cast<Half>(block.odd);
    block = {(second << 32U) | (((second ^ block.even) >> 32U) ^ keys[0]),
             (first << 32U) | (((first ^ block.odd) >> 32U) ^ keys[1])};
    keys[0] += 0x9E3779B9;
    keys[1] += 0xBB67AE85;
  }
  return block;
}

/// A product that is never fused with a sum.
TENON_RANDOM_FUNCTION double times(double left, double right) {
#ifdef __CUDACC__
  return __dmul_rn(left, right);
#else
  return left * right;
#endif
}

TENON_RANDOM_FUNCTION double square_root(double x) {
#ifdef __CUDACC__
  return __dsqrt_rn(x);
#else
  return __builtin_sqrt(x);
#endif
}

/// A number from 0 up to 1, made of the word's leading bits.
TENON_RANDOM_FUNCTION double fraction(Word word, unsigned bits) {
  return times(static_cast<double>(word >> (64 - bits)), 1 / static_cast<double>(Word{1} << bits));
}

/// The logarithm of a number above 0 and up to 1: 2 atanh((m - 1) / (m + 1)) for its mantissa m.
TENON_RANDOM_FUNCTION double logarithm(double x) {
  constexpr double kRootOfHalf = 0.7071067811865476;
  constexpr double kLogOfTwo = 0.6931471805599453;
  constexpr int kLastPower = 21;

  int doublings = 0;
  for (; x < kRootOfHalf; ++doublings) {
    x += x;
  }

  const double ratio = (x - 1) / (x + 1);
  const double square = times(ratio, ratio);
  double series = 0;
  for (int power = kLastPower; power > 0; power -= 2) {
    series = times(series, square) + (2.0 / power);
  }
  return times(ratio, series) - times(doublings, kLogOfTwo);
}

/// The Taylor series of the cosine if `first_power` is 0, and of sin(x) / x if it is 1.
TENON_RANDOM_FUNCTION double wave_series(double x, int first_power) {
  constexpr int kLastPower = 16;
  const double square = times(x, x);
  double series = 1;
  for (int power = kLastPower + first_power; power > 1; power -= 2) {
    series = 1 - times(series, times(square, 1.0 / (power * (power - 1))));
  }
  return series;
}

/// The cosine and sine of 2 pi (word / 2^64 - 1/8).
TENON_RANDOM_FUNCTION Pair<double> direction(Word word) {
  constexpr double kQuarterTurn = 1.5707963267948966;
  const double angle = times(fraction(word << 2U, 53) - 0.5, kQuarterTurn);
  const double cosine = wave_series(angle, 0);
  const double sine = times(angle, wave_series(angle, 1));

  const Word quarter = word >> 62U;
  const double sign = quarter < 2 ? 1 : -1;
  if (quarter % 2 == 0) {
    return {times(sign, cosine), times(sign, sine)};
  }
  return {times(-sign, sine), times(sign, cosine)};
}

/// Each distribution turns a block into two elements. `T` is float or double.
template <typename T>
TENON_RANDOM_FUNCTION Pair<T> uniform_pair(Block block, double low, double high) {
  constexpr unsigned kBits = sizeof(T) == sizeof(float) ? 24 : 53;
  return {static_cast<T>(low + times(high - low, fraction(block.even, kBits))),
          static_cast<T>(low + times(high - low, fraction(block.odd, kBits)))};
}

/// By Box and Muller's method.
template <typename T>
TENON_RANDOM_FUNCTION Pair<T> normal_pair(Block block, double mean, double deviation) {
  const double radius = square_root(times(-2, logarithm(1 - fraction(block.even, 53))));
  const double scale = times(radius, deviation);
  const Pair<double> unit = direction(block.odd);
  return {static_cast<T>(mean + times(scale, unit.even)),
          static_cast<T>(mean + times(scale, unit.odd))};
}

TENON_RANDOM_FUNCTION Pair<long long> integer_pair(Block block, long long low, long long high) {
  const auto first = static_cast<Word>(low);
  const Word count = static_cast<Word>(high) - first;
  return {static_cast<long long>(first + (block.even % count)),
          static_cast<long long>(first + (block.odd % count))};
}

}  // namespace tenon::random
