/// Elementary functions that compile to vector instructions, and elementwise bodies that use the
/// widest of those that the processor has. They need no library, and no flag but -O2.
#pragma once

#include <tenon/abi.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <tenon/sdk/elementwise.hpp>
#include <type_traits>
#include <utility>

/// Each has no branch and calls nothing, so a loop around it can be vectorised. NaN propagates, and
/// infinities give the limits. For a double, each is the standard library's.
namespace tenon::sdk::math {

/// `condition ? one : other`, in a form that never becomes a branch.
[[gnu::always_inline]] inline float select(bool condition, float one, float other) {
  const uint32_t mask = 0U - static_cast<uint32_t>(condition);
  return std::bit_cast<float>((std::bit_cast<uint32_t>(one) & mask) |
                              (std::bit_cast<uint32_t>(other) & ~mask));
}

namespace detail {

inline constexpr int kMantissaBits = 23;
inline constexpr int kExponentBias = 127;

/// The logarithm of 2 in two parts, the first so short that its multiples are exact.
inline constexpr float kLn2High = 0x1.62ep-1F;
inline constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

/// The constant term comes first.
template <typename... Higher>
[[gnu::always_inline]] inline float polynomial([[maybe_unused]] float x, float constant,
                                               Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return constant;
  } else {
    return constant + (x * polynomial(x, higher...));
  }
}

/// 2^n, for an n from -126 to 127.
[[gnu::always_inline]] inline float power_of_two(int32_t n) {
  return std::bit_cast<float>(static_cast<uint32_t>(n + kExponentBias) << kMantissaBits);
}

/// e^x as 2^n * (1 + fraction).
struct SplitPower {
  int32_t n;
  float fraction;
};

/// For an x within 105 of 0, or NaN.
[[gnu::always_inline]] inline SplitPower split_exp(float x) {
  // Adding this rounds to a whole number, and leaves that in the low bits.
  constexpr float kRounder = 0x1.8p23F;
  const auto bits = std::bit_cast<uint32_t>((x * std::numbers::log2e_v<float>)+kRounder);
  const auto n = static_cast<int32_t>(bits - std::bit_cast<uint32_t>(kRounder));

  const auto whole = static_cast<float>(n);
  const float rest = (x - (whole * kLn2High)) - (whole * kLn2Low);
  const float higher =
      polynomial(rest, 0.49999997F, 0.16666546F, 0.041667435F, 0.008366272F, 0.0013870696F);
  return {.n = n, .fraction = rest + (rest * rest * higher)};
}

/// e^-x, for an x of at least 0.
[[gnu::always_inline]] inline float decay(float x) {
  // A subnormal result is made larger first, so that it is rounded once.
  constexpr int kRaise = 32;
  const SplitPower power = split_exp(-select(x > 104, 104, x));
  const float scale = power_of_two(power.n + kRaise);
  return (scale + (scale * power.fraction)) * power_of_two(-kRaise);
}

}  // namespace detail

/// e^x, within 2 ulp.
[[gnu::always_inline]] inline float exp(float x) {
  const detail::SplitPower power = detail::split_exp(select(x < -105, -105, select(x > 90, 90, x)));

  // 2^n may be out of range where the result is not, so it is applied in two halves.
  const int32_t half = power.n >> 1;
  const float scale = detail::power_of_two(half);
  return (scale + (scale * power.fraction)) * detail::power_of_two(power.n - half);
}

/// The natural logarithm, within 2 ulp.
[[gnu::always_inline]] inline float log(float x) {
  using Limits = std::numeric_limits<float>;
  const bool is_subnormal = x < Limits::min();
  const auto bits = std::bit_cast<uint32_t>(x * select(is_subnormal, 0x1p24F, 1));

  // x is 2^n * (1 + rest), with the second factor within a factor of the root of 2 from 1.
  constexpr auto kRootHalf = std::bit_cast<uint32_t>(std::numbers::sqrt2_v<float> / 2);
  const int32_t shift = static_cast<int32_t>(bits - kRootHalf) >> detail::kMantissaBits;
  const float rest =
      std::bit_cast<float>(bits - (static_cast<uint32_t>(shift) << detail::kMantissaBits)) - 1;
  const float n = static_cast<float>(shift) - select(is_subnormal, 24, 0);

  const float higher =
      detail::polynomial(rest, -0.49999988F, 0.33333325F, -0.250016F, 0.20002002F, -0.16608764F,
                         0.14181177F, -0.13244627F, 0.12908787F, -0.076233976F);
  const float small = (rest * rest * higher) + (n * detail::kLn2Low);
  const float result = select(x < Limits::infinity(), (n * detail::kLn2High) + (rest + small), x);
  return select(x < 0, Limits::quiet_NaN(), select(x == 0, -Limits::infinity(), result));
}

/// 1 / (1 + e^-x), within 3 ulp.
[[gnu::always_inline]] inline float sigmoid(float x) {
  const float decay = detail::decay(std::abs(x));
  return select(x < 0, decay, 1) / (1 + decay);
}

/// The hyperbolic tangent, within 3 ulp.
[[gnu::always_inline]] inline float tanh(float x) {
  const float magnitude = std::abs(x);
  const detail::SplitPower power = detail::split_exp(select(magnitude > 10, 20, 2 * magnitude));
  const float scale = detail::power_of_two(power.n);
  const float exp_minus_one = (scale * power.fraction) + (scale - 1);
  return std::copysign(exp_minus_one / (exp_minus_one + 2), x);
}

/// The error function, within 3 ulp.
[[gnu::always_inline]] inline float erf(float x) {
  const float near_zero =
      x + (x * detail::polynomial(x * x, 0.12837912F, -0.37612325F, 0.112801485F, -0.026709637F,
                                  0.004914691F, -0.0005616174F));

  // From 1 on, the logarithm of the complement is smooth, and from 4 on the result rounds to 1.
  const float magnitude = std::abs(x);
  const float bits_lost =
      detail::polynomial(select(magnitude < 4, magnitude, 4) - 1, 2.6684167F, 3.807215F, 1.2165029F,
                         0.05922658F, -0.013058385F, 0.0016714123F);
  const float complement = detail::decay(bits_lost * std::numbers::ln2_v<float>);
  return select(magnitude > 1, std::copysign(1 - complement, x), near_zero);
}

inline double select(bool condition, double one, double other) { return condition ? one : other; }
inline double exp(double x) { return std::exp(x); }
inline double log(double x) { return std::log(x); }
inline double tanh(double x) { return std::tanh(x); }
inline double erf(double x) { return std::erf(x); }

inline double sigmoid(double x) {
  const double decay = std::exp(-std::abs(x));
  return (x < 0 ? decay : 1) / (1 + decay);
}

}  // namespace tenon::sdk::math

namespace tenon::sdk {
namespace detail {

/// A loop of a fixed length into memory of its own is one that every compiler vectorises at -O2.
inline constexpr int64_t kVectorLanes = 16;
using Lanes = std::array<float, kVectorLanes>;

template <typename Function, typename... Inputs>
[[gnu::always_inline]] inline Lanes map_lanes(const Function& function, const Inputs*... inputs) {
  Lanes results;
  for (int64_t lane = 0; lane < kVectorLanes; ++lane) {
    results[lane] = static_cast<float>(function(inputs[lane]...));
  }
  return results;
}

/// The last few elements, followed by ones.
inline Lanes padded_lanes(const float* elements, int64_t count) {
  Lanes lanes;
  lanes.fill(1);
  std::copy_n(elements, count, lanes.begin());
  return lanes;
}

template <typename Function, size_t... kInput>
[[gnu::always_inline]] inline void map_vectors(const TenonBlock& block, const Function& function,
                                               std::index_sequence<kInput...> /*inputs*/) {
  const std::array inputs = {static_cast<const float*>(block.inputs[kInput])...};
  auto* output = static_cast<float*>(block.output);
  const int64_t rest = block.count % kVectorLanes;
  const int64_t whole = block.count - rest;

  for (int64_t start = 0; start < whole; start += kVectorLanes) {
    const Lanes results = map_lanes(function, (inputs[kInput] + start)...);
    for (int64_t lane = 0; lane < kVectorLanes; ++lane) {
      output[start + lane] = results[lane];
    }
  }
  if (rest > 0) {
    const Lanes results = map_lanes(function, padded_lanes(inputs[kInput] + whole, rest).data()...);
    std::copy_n(results.begin(), rest, output + whole);
  }
}

template <typename Factory>
[[gnu::always_inline]] inline void map_vector_block(const TenonBlock* block) {
  const auto function = Factory{}(Attributes(block->attributes, block->attribute_count));
  map_vectors(*block, function, std::make_index_sequence<arity<decltype(function), float>()>());
}

template <typename Factory>
[[gnu::flatten]] void baseline_vector_block(const TenonBlock* block) {
  map_vector_block<Factory>(block);
}

#ifdef __x86_64__
template <typename Factory>
[[gnu::flatten, gnu::target("avx2,fma")]] void avx2_vector_block(const TenonBlock* block) {
  map_vector_block<Factory>(block);
}

template <typename Factory>
[[gnu::flatten, gnu::target("avx512f,avx512dq,fma")]] void avx512_vector_block(
    const TenonBlock* block) {
  map_vector_block<Factory>(block);
}
#endif

}  // namespace detail

/// A body for float32, of the function that `factory(const Attributes&)` returns. That maps one to
/// three floats to one, and is vectorised if it calls only `math` functions and has no branch.
template <typename Factory>
BlockFunction vector_body_with(Factory /*factory*/) {
  static_assert(std::is_empty_v<Factory>, "an elementwise body must not capture");
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq")) {
    return &detail::avx512_vector_block<Factory>;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return &detail::avx2_vector_block<Factory>;
  }
#endif
  return &detail::baseline_vector_block<Factory>;
}

/// The same, of a function that needs no attribute.
template <typename Function>
BlockFunction vector_body(Function /*function*/) {
  static_assert(std::is_empty_v<Function>, "an elementwise body must not capture");
  return vector_body_with(detail::Unconfigured<Function>());
}

}  // namespace tenon::sdk
