// Elementary functions on vectors of float. NaN propagates, and infinities give the limits.
// Polynomials are minimax fits, with the constant term first.
//
// Like Highway's own "-inl" headers, this one is compiled once per instruction set: include it
// after hwy/foreach_target.h, and call `simd::HWY_NAMESPACE::exp(tag, x)`.
#if defined(TENON_SIMD_MATH_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_SIMD_MATH_INL_HPP
#undef TENON_SIMD_MATH_INL_HPP
#else
#define TENON_SIMD_MATH_INL_HPP
#endif

#include <hwy/highway.h>

#include <limits>
#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace tenon::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Whether hn::Max and hn::Min give their second operand where either is NaN.
inline constexpr bool kExtremesKeepSecond = HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE2;

/// The greater of `x` and a number. Unlike hn::Max, it keeps a NaN on every processor.
template <typename Tag, typename Vector>
HWY_INLINE Vector at_least(Tag tag, Vector x, float lowest) {
  const Vector bound = hn::Set(tag, lowest);
  return kExtremesKeepSecond ? hn::Max(bound, x) : hn::IfThenElse(hn::Lt(x, bound), bound, x);
}

/// The lesser of `x` and a number, keeping a NaN.
template <typename Tag, typename Vector>
HWY_INLINE Vector at_most(Tag tag, Vector x, float highest) {
  const Vector bound = hn::Set(tag, highest);
  return kExtremesKeepSecond ? hn::Min(bound, x) : hn::IfThenElse(hn::Gt(x, bound), bound, x);
}

/// Zero in place of a negative number, keeping a NaN.
template <typename Tag, typename Vector>
HWY_INLINE Vector relu(Tag tag, Vector x) {
  return hn::IfThenZeroElse(hn::Lt(x, hn::Zero(tag)), x);
}

namespace detail {

constexpr int kMantissaBits = 23;
constexpr int kExponentBias = 127;

/// Adding this rounds to a whole number, and leaves it in the low bits as a biased exponent.
constexpr float kRounder = 0x1.8p23F + kExponentBias;

/// The logarithm of 2 in two parts, the first so short that its multiples are exact.
constexpr float kLn2High = 0x1.62ep-1F;
constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);

template <typename Tag, typename Vector, typename... Higher>
HWY_INLINE Vector polynomial(Tag tag, [[maybe_unused]] Vector x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return hn::Set(tag, constant);
  } else {
    return hn::MulAdd(polynomial(tag, x, higher...), x, hn::Set(tag, constant));
  }
}

/// 2^n, given `n + kRounder` for an n from -126 to 127. It is 0 for -127.
template <typename Tag, typename Vector>
HWY_INLINE Vector power_of_two(Tag tag, Vector rounded) {
  return hn::BitCast(
      tag, hn::ShiftLeft<kMantissaBits>(hn::BitCast(hn::RebindToUnsigned<Tag>(), rounded)));
}

/// 2^x, for an x from -126 to 127.
template <typename Tag, typename Vector>
HWY_INLINE Vector bounded_exp2(Tag tag, Vector x) {
  const Vector rounded = hn::Add(x, hn::Set(tag, kRounder));
  const Vector rest = hn::Sub(x, hn::Sub(rounded, hn::Set(tag, kRounder)));
  return hn::Mul(power_of_two(tag, rounded),
                 polynomial(tag, rest, 1.0F, 0.6931472F, 0.24022648F, 0.055503324F, 0.009618437F,
                            0.0013398875F, 0.00015353362F));
}

/// Splits e^x into 2^n * (1 + fraction). Returns the fraction, and sets `rounded` to n + rounder.
template <typename Tag, typename Vector>
HWY_INLINE Vector split_exp(Tag tag, Vector x, Vector& rounded, float rounder = kRounder) {
  rounded = hn::MulAdd(x, hn::Set(tag, std::numbers::log2e_v<float>), hn::Set(tag, rounder));
  const Vector n = hn::Sub(rounded, hn::Set(tag, rounder));
  const Vector rest =
      hn::NegMulAdd(n, hn::Set(tag, kLn2Low), hn::NegMulAdd(n, hn::Set(tag, kLn2High), x));
  const Vector higher =
      polynomial(tag, rest, 0.49999997F, 0.16666546F, 0.041667435F, 0.008366272F, 0.0013870696F);
  return hn::MulAdd(hn::Mul(rest, rest), higher, rest);
}

/// e^x - 1, for an x from -87 to 88.
template <typename Tag, typename Vector>
HWY_INLINE Vector bounded_expm1(Tag tag, Vector x) {
  Vector rounded;
  const Vector fraction = split_exp(tag, x, rounded);
  const Vector scale = power_of_two(tag, rounded);
  return hn::MulAdd(fraction, scale, hn::Sub(scale, hn::Set(tag, 1.0F)));
}

}  // namespace detail

/// e^x, within 2 ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector exp(Tag tag, Vector x) {
  Vector rounded;
  const Vector fraction =
      detail::split_exp(tag, at_most(tag, at_least(tag, x, -105.0F), 90.0F), rounded);

  // 2^n may be out of range where the result is not, so it is applied in two halves.
  const Vector rounder = hn::Set(tag, detail::kRounder);
  const Vector half = hn::MulAdd(hn::Sub(rounded, rounder), hn::Set(tag, 0.5F), rounder);
  const Vector first = detail::power_of_two(tag, half);
  const Vector second = detail::power_of_two(tag, hn::Add(hn::Sub(rounded, half), rounder));
  return hn::Mul(hn::MulAdd(fraction, first, first), second);
}

/// 2^32 e^x for an x of at most 0, or 0 where e^x rounds to that. It is never subnormal, and is all
/// that a quotient of such powers needs.
template <typename Tag, typename Vector>
HWY_INLINE Vector raised_exp(Tag tag, Vector x) {
  Vector rounded;
  const Vector fraction = detail::split_exp(tag, x, rounded, detail::kRounder + 32);
  const Vector scale = detail::power_of_two(tag, rounded);
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(tag, -104.0F)), hn::MulAdd(fraction, scale, scale));
}

/// A faster e^x for an x of at most 0.
template <typename Tag, typename Vector>
HWY_INLINE Vector exp_nonpositive(Tag tag, Vector x) {
  return hn::Mul(raised_exp(tag, x), hn::Set(tag, 0x1p-32F));
}

/// e^x - 1, within 3 ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector expm1(Tag tag, Vector x) {
  // Beyond this, one of the two terms is lost beside the other.
  constexpr float kReach = 20;
  const Vector near = detail::bounded_expm1(tag, at_most(tag, at_least(tag, x, -kReach), kReach));
  const auto is_far = hn::Gt(x, hn::Set(tag, kReach));
  return hn::CopySign(hn::AllFalse(tag, is_far) ? near : hn::IfThenElse(is_far, exp(tag, x), near),
                      x);
}

/// The natural logarithm, within 2 ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector log(Tag tag, Vector x) {
  using Limits = std::numeric_limits<float>;
  const hn::RebindToSigned<Tag> integers;

  const auto is_subnormal = hn::Lt(x, hn::Set(tag, Limits::min()));
  const auto bits =
      hn::BitCast(integers, hn::IfThenElse(is_subnormal, hn::Mul(x, hn::Set(tag, 0x1p24F)), x));

  // x is 2^n * (1 + rest), with the second factor within a factor of the root of 2 from 1.
  const auto root_half = hn::BitCast(integers, hn::Set(tag, std::numbers::sqrt2_v<float> / 2));
  const auto shift = hn::ShiftRight<detail::kMantissaBits>(hn::Sub(bits, root_half));
  const Vector factor =
      hn::BitCast(tag, hn::Sub(bits, hn::ShiftLeft<detail::kMantissaBits>(shift)));
  const Vector rest = hn::Sub(factor, hn::Set(tag, 1.0F));
  const Vector n =
      hn::Sub(hn::ConvertTo(tag, shift), hn::IfThenElseZero(is_subnormal, hn::Set(tag, 24.0F)));

  const Vector higher =
      detail::polynomial(tag, rest, -0.49999988F, 0.33333325F, -0.250016F, 0.20002002F,
                         -0.16608764F, 0.14181177F, -0.13244627F, 0.12908787F, -0.076233976F);
  const Vector small =
      hn::MulAdd(hn::Mul(rest, rest), higher, hn::Mul(n, hn::Set(tag, detail::kLn2Low)));
  Vector result = hn::MulAdd(n, hn::Set(tag, detail::kLn2High), hn::Add(rest, small));

  result = hn::IfThenElse(hn::Lt(x, hn::Inf(tag)), result, x);
  result = hn::IfThenElse(hn::Eq(x, hn::Zero(tag)), hn::Neg(hn::Inf(tag)), result);
  return hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), hn::NaN(tag), result);
}

/// log(1 + x), within 3 ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector log1p(Tag tag, Vector x) {
  const Vector one = hn::Set(tag, 1.0F);
  const Vector sum = hn::Add(one, x);

  // What the sum rounded away is put back, times the logarithm's slope.
  const Vector correction = hn::Div(hn::Sub(x, hn::Sub(sum, one)), sum);
  return hn::CopySign(hn::Add(log(tag, sum), hn::IfThenZeroElse(hn::IsNaN(correction), correction)),
                      x);
}

/// log(1 + e^x), within 4 ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector softplus(Tag tag, Vector x) {
  return hn::Add(relu(tag, x), log1p(tag, exp_nonpositive(tag, hn::Neg(hn::Abs(x)))));
}

/// The hyperbolic tangent, within 3 ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector tanh(Tag tag, Vector x) {
  const Vector magnitude = at_most(tag, hn::Abs(x), 10.0F);
  const Vector exp_minus_one = detail::bounded_expm1(tag, hn::Add(magnitude, magnitude));
  return hn::CopySignToAbs(hn::Div(exp_minus_one, hn::Add(exp_minus_one, hn::Set(tag, 2.0F))), x);
}

/// 1 / (1 + e^-x), within 3 ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector sigmoid(Tag tag, Vector x) {
  const Vector one = hn::Set(tag, 1.0F);
  const Vector decay = exp_nonpositive(tag, hn::Neg(hn::Abs(x)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(tag)), decay, one), hn::Add(one, decay));
}

/// The error function, within 3 ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector erf(Tag tag, Vector x) {
  const Vector one = hn::Set(tag, 1.0F);
  const Vector near_zero =
      hn::MulAdd(x,
                 detail::polynomial(tag, hn::Mul(x, x), 0.12837912F, -0.37612325F, 0.112801485F,
                                    -0.026709637F, 0.004914691F, -0.0005616174F),
                 x);

  // From 1 on, the logarithm of the complement is smooth, and from 4 on the result rounds to 1.
  const Vector beyond = hn::Sub(hn::Min(hn::Abs(x), hn::Set(tag, 4.0F)), one);
  const Vector complement = detail::bounded_exp2(
      tag, detail::polynomial(tag, beyond, -2.6684167F, -3.807215F, -1.2165029F, -0.05922658F,
                              0.013058385F, -0.0016714123F));
  return hn::IfThenElse(hn::Gt(hn::Abs(x), one), hn::CopySignToAbs(hn::Sub(one, complement), x),
                        near_zero);
}

namespace detail {

/// x times the normal distribution function of -x, for an x from 6.5 on, by its asymptotic series.
template <typename Tag, typename Vector>
HWY_INLINE Vector far_gelu_tail(Tag tag, Vector x) {
  constexpr auto kPeakDensity = static_cast<float>(std::numbers::inv_sqrtpi / std::numbers::sqrt2);
  const Vector square = hn::Mul(x, x);
  const Vector series = polynomial(tag, hn::Div(hn::Set(tag, 1.0F), square), 1.0F, -1.0F, 3.0F,
                                   -15.0F, 105.0F, -945.0F, 10395.0F, -135135.0F);
  return hn::Mul(hn::Mul(series, hn::Set(tag, kPeakDensity)),
                 exp_nonpositive(tag, hn::Mul(square, hn::Set(tag, -0.5F))));
}

}  // namespace detail

/// x times the normal distribution function, within 4 (1 + x^2) ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector gelu(Tag tag, Vector x) {
  constexpr float kFitted = 6.5F;
  const Vector magnitude = hn::Abs(x);
  const Vector tail = detail::bounded_exp2(
      tag, detail::polynomial(tag, magnitude, -1.0F, -1.151108F, -0.45918268F, -0.052566536F,
                              0.007139872F, -0.00016142847F, -0.00020096794F, 5.3518732e-05F,
                              -7.036848e-06F, 4.9421266e-07F, -1.4719429e-08F));
  const auto is_fitted = hn::Le(magnitude, hn::Set(tag, kFitted));
  Vector shortfall = hn::IfThenElseZero(is_fitted, hn::Mul(magnitude, tail));

  const auto is_far_left = hn::Lt(x, hn::Set(tag, -kFitted));
  if (HWY_UNLIKELY(!hn::AllFalse(tag, is_far_left))) {
    shortfall = hn::IfThenElse(is_far_left, detail::far_gelu_tail(tag, magnitude), shortfall);
  }
  return hn::Sub(relu(tag, x), shortfall);
}

/// GELU's approximation by a hyperbolic tangent.
template <typename Tag, typename Vector>
HWY_INLINE Vector gelu_tanh(Tag tag, Vector x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for a negative u.
  constexpr auto kLinear = static_cast<float>(2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  constexpr float kCubic = 0.044715F * kLinear;

  const Vector magnitude = hn::Abs(x);
  const Vector decay = exp_nonpositive(
      tag, hn::Mul(magnitude, detail::polynomial(tag, hn::Mul(x, x), -kLinear, -kCubic)));
  const Vector tail = hn::Div(hn::Mul(magnitude, decay), hn::Add(hn::Set(tag, 1.0F), decay));
  return hn::Sub(relu(tag, x), hn::IfThenZeroElse(hn::Eq(decay, hn::Zero(tag)), tail));
}

/// A GELU of `x` as its product gives it: NaN at minus infinity, and not the limit.
template <typename Tag, typename Vector>
HWY_INLINE Vector strictly(Tag tag, Vector x, Vector gelu) {
  return hn::IfThenElse(hn::Eq(x, hn::Neg(hn::Inf(tag))), hn::NaN(tag), gelu);
}

}  // namespace tenon::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
