// The functions on vectors of float that only this family needs. Each covers the arguments that
// occur in practice, and leaves the rare others to the C library, a lane at a time.
// It is compiled once per instruction set, like simd/math-inl.hpp.
#if defined(TENON_ELEMENTWISE_FUNCTIONS_INL_HPP) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_ELEMENTWISE_FUNCTIONS_INL_HPP
#undef TENON_ELEMENTWISE_FUNCTIONS_INL_HPP
#else
#define TENON_ELEMENTWISE_FUNCTIONS_INL_HPP
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <cmath>
#include <numbers>

#include "simd/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::elementwise::HWY_NAMESPACE::functions {

namespace hn = hwy::HWY_NAMESPACE;
namespace math = simd::HWY_NAMESPACE;

/// `result` where `is_covered`, and elsewhere what the library's function gives.
template <auto kExact, typename Tag, typename Vector, typename... Operands>
HWY_INLINE Vector or_library(Tag tag, hn::Mask<Tag> is_covered, Vector result, Operands... x) {
  if (HWY_LIKELY(hn::AllTrue(tag, is_covered))) {
    return result;
  }

  float exact[hn::MaxLanes(Tag())];
  for (size_t lane = 0; lane < hn::Lanes(tag); ++lane) {
    exact[lane] = kExact(hn::ExtractLane(x, lane)...);
  }
  return hn::IfThenElse(is_covered, result, hn::LoadU(tag, exact));
}

template <typename Tag, typename Vector>
HWY_INLINE hn::Mask<Tag> is_below(Tag tag, Vector x, float reach) {
  return hn::Lt(hn::Abs(x), hn::Set(tag, reach));
}

/// Applies a function of a tag and two vectors in float64, and rounds its result.
template <typename Tag, typename Vector, typename Function>
HWY_INLINE Vector in_float64(Tag tag, Vector x, Vector y, Function function) {
  const auto apply = [function](auto floats, auto left, auto right) HWY_ATTR {
    const hn::Rebind<double, decltype(floats)> doubles;
    return hn::DemoteTo(
        floats, function(doubles, hn::PromoteTo(doubles, left), hn::PromoteTo(doubles, right)));
  };
  if constexpr (hn::MaxLanes(Tag()) == 1) {
    return apply(tag, x, y);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, apply(half, hn::UpperHalf(half, x), hn::UpperHalf(half, y)),
                       apply(half, hn::LowerHalf(half, x), hn::LowerHalf(half, y)));
  }
}

/// The magnitude of an angle, as whole quarter turns and a rest of at most an eighth of a turn.
template <typename Tag>
struct Angle {
  using Vector = hn::Vec<Tag>;

  /// Only fused multiplications take off many turns exactly.
  static constexpr float kReach = HWY_NATIVE_FMA ? 0x1p20F : 2.0F;

  HWY_INLINE Angle(Tag tag, Vector x) {
    constexpr float kRounder = 0x1.8p23F;
    constexpr double kQuarter = std::numbers::pi / 2;
    constexpr auto kHigh = static_cast<float>(kQuarter);
    constexpr auto kMiddle = static_cast<float>(kQuarter - kHigh);
    constexpr float kLow = -1.7151245e-15F;

    const Vector magnitude = hn::Abs(x);
    const Vector rounded = hn::MulAdd(magnitude, hn::Set(tag, static_cast<float>(1 / kQuarter)),
                                      hn::Set(tag, kRounder));
    const Vector whole = hn::Sub(rounded, hn::Set(tag, kRounder));
    Vector rest = hn::NegMulAdd(whole, hn::Set(tag, kHigh), magnitude);
    rest = hn::NegMulAdd(whole, hn::Set(tag, kMiddle), rest);
    rest = hn::NegMulAdd(whole, hn::Set(tag, kLow), rest);

    using math::detail::polynomial;
    const Vector square = hn::Mul(rest, rest);
    quarters = hn::BitCast(hn::RebindToUnsigned<Tag>(), rounded);
    sine = hn::MulAdd(hn::Mul(rest, square),
                      polynomial(tag, square, -0.1666665F, 0.00833187F, -0.00019477254F), rest);
    cosine = polynomial(tag, square, 1.0F, -0.5F, 0.041666638F, -0.0013886921F, 2.4389648e-05F);
  }

  /// The sine of the angle that is so many quarter turns greater.
  [[nodiscard]] HWY_INLINE Vector sine_after(uint32_t more) const {
    const Tag tag;
    const hn::RebindToUnsigned<Tag> words;
    const auto turned = hn::Add(quarters, hn::Set(words, more));
    const auto is_odd = hn::RebindMask(tag, hn::TestBit(turned, hn::Set(words, 1)));
    const Vector sign = hn::And(hn::BitCast(tag, hn::ShiftLeft<30>(turned)), hn::SignBit(tag));
    return hn::Xor(hn::IfThenElse(is_odd, cosine, sine), sign);
  }

  /// The count is in the low bits.
  hn::Vec<hn::RebindToUnsigned<Tag>> quarters;

  /// Of the rest.
  Vector sine;
  Vector cosine;
};

/// An odd function's value at `x`, from that at its magnitude.
template <typename Tag, typename Vector>
HWY_INLINE Vector mirrored(Tag tag, Vector x, Vector at_magnitude) {
  return hn::Xor(at_magnitude, hn::And(x, hn::SignBit(tag)));
}

/// The sine and the cosine are within 2 ulp, and the other circular and hyperbolic functions within
/// 4.
template <typename Tag, typename Vector>
HWY_INLINE Vector sin(Tag tag, Vector x) {
  return or_library<sinf>(tag, is_below(tag, x, Angle<Tag>::kReach),
                          mirrored(tag, x, Angle<Tag>(tag, x).sine_after(0)), x);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector cos(Tag tag, Vector x) {
  return or_library<cosf>(tag, is_below(tag, x, Angle<Tag>::kReach),
                          Angle<Tag>(tag, x).sine_after(1), x);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector tan(Tag tag, Vector x) {
  const Angle<Tag> angle(tag, x);
  return or_library<tanf>(tag, is_below(tag, x, Angle<Tag>::kReach),
                          mirrored(tag, x, hn::Div(angle.sine_after(0), angle.sine_after(1))), x);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector arcsin(Tag tag, Vector x) {
  return or_library<asinf>(tag, is_below(tag, x, 1), hn::Asin(tag, x), x);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector arccos(Tag tag, Vector x) {
  return or_library<acosf>(tag, is_below(tag, x, 1), hn::Acos(tag, x), x);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector arctan(Tag tag, Vector x) {
  return or_library<atanf>(tag, hn::IsFinite(x), hn::Atan(tag, x), x);
}

/// Up to here, e^x is finite.
inline constexpr float kExpReach = 88;

template <typename Tag, typename Vector>
HWY_INLINE Vector sinh(Tag tag, Vector x) {
  const Vector less_one = math::expm1(tag, hn::Abs(x));
  const Vector twice = hn::Add(less_one, hn::Div(less_one, hn::Add(less_one, hn::Set(tag, 1.0F))));
  return or_library<sinhf>(tag, is_below(tag, x, kExpReach),
                           mirrored(tag, x, hn::Mul(twice, hn::Set(tag, 0.5F))), x);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector cosh(Tag tag, Vector x) {
  const Vector half = hn::Set(tag, 0.5F);
  const Vector power = math::exp(tag, hn::Abs(x));
  return or_library<coshf>(tag, is_below(tag, x, kExpReach),
                           hn::MulAdd(power, half, hn::Div(half, power)), x);
}

/// Up to here, a square is finite.
inline constexpr float kSquareReach = 0x1p63F;

template <typename Tag, typename Vector>
HWY_INLINE Vector arcsinh(Tag tag, Vector x) {
  const Vector one = hn::Set(tag, 1.0F);
  const Vector square = hn::Mul(x, x);
  const Vector root_less_one = hn::Div(square, hn::Add(one, hn::Sqrt(hn::Add(one, square))));
  return or_library<asinhf>(tag, is_below(tag, x, kSquareReach),
                            mirrored(tag, x, math::log1p(tag, hn::Add(hn::Abs(x), root_less_one))),
                            x);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector arccosh(Tag tag, Vector x) {
  const Vector one = hn::Set(tag, 1.0F);
  const Vector excess = hn::Sub(x, one);
  const Vector root = hn::Sqrt(hn::Mul(excess, hn::Add(x, one)));
  return or_library<acoshf>(tag, hn::And(hn::Ge(x, one), is_below(tag, x, kSquareReach)),
                            math::log1p(tag, hn::Add(excess, root)), x);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector arctanh(Tag tag, Vector x) {
  const Vector magnitude = hn::Abs(x);
  const Vector ratio =
      hn::Div(hn::Add(magnitude, magnitude), hn::Sub(hn::Set(tag, 1.0F), magnitude));
  return mirrored(tag, x, hn::Mul(math::log1p(tag, ratio), hn::Set(tag, 0.5F)));
}

/// x^y, within 1 ulp.
template <typename Tag, typename Vector>
HWY_INLINE Vector power(Tag tag, Vector x, Vector y) {
  const Vector zero = hn::Zero(tag);
  const auto raise = [](auto doubles, auto base, auto exponent) HWY_ATTR {
    // Beyond this, the result rounds to 0 or to infinity.
    const auto reach = hn::Set(doubles, 200.0);
    const auto logarithm = hn::Mul(exponent, hn::Log(doubles, base));
    return hn::Exp(doubles, hn::Clamp(logarithm, hn::Neg(reach), reach));
  };
  const Vector magnitude =
      hn::IfThenZeroElse(hn::Eq(x, zero), in_float64(tag, hn::Abs(x), y, raise));

  const Vector half = hn::Mul(y, hn::Set(tag, 0.5F));
  const auto is_whole = hn::Eq(y, hn::Trunc(y));
  const auto is_odd = hn::AndNot(hn::Eq(half, hn::Trunc(half)), is_whole);
  const auto is_real = hn::Or(hn::Ge(x, zero), is_whole);
  const auto is_pole = hn::And(hn::Eq(x, zero), hn::Le(y, zero));
  const auto is_covered =
      hn::And(hn::And(hn::IsFinite(x), hn::IsFinite(y)), hn::AndNot(is_pole, is_real));
  return or_library<powf>(tag, is_covered,
                          hn::IfThenElse(is_odd, mirrored(tag, x, magnitude), magnitude), x, y);
}

/// The remainder with the sign of x, exactly.
template <typename Tag, typename Vector>
HWY_INLINE Vector fmod(Tag tag, Vector x, Vector y) {
  // In float64, a quotient below this never rounds to a whole number, and its product is exact.
  constexpr float kExactQuotient = 0x1p23F;
  const Vector rest = in_float64(tag, x, y, [](auto /*doubles*/, auto left, auto right) HWY_ATTR {
    return hn::NegMulAdd(hn::Trunc(hn::Div(left, right)), right, left);
  });
  const auto is_small = hn::Lt(hn::Abs(x), hn::Mul(hn::Abs(y), hn::Set(tag, kExactQuotient)));
  return or_library<fmodf>(tag, hn::And(is_small, hn::IsFinite(y)), hn::CopySign(rest, x), x, y);
}

/// Whether a division that leaves this truncated remainder has rounded up.
template <typename Tag, typename Vector>
HWY_INLINE hn::Mask<Tag> has_rounded_up(Tag tag, Vector rest, Vector y) {
  const Vector zero = hn::Zero(tag);
  return hn::AndNot(hn::Eq(rest, zero), hn::Xor(hn::Lt(rest, zero), hn::Lt(y, zero)));
}

/// The remainder with the sign of y.
template <typename Tag, typename Vector>
HWY_INLINE Vector remainder(Tag tag, Vector x, Vector y) {
  const Vector rest = fmod(tag, x, y);
  return hn::CopySign(hn::IfThenElse(has_rounded_up(tag, rest, y), hn::Add(rest, y), rest), y);
}

template <typename Tag, typename Vector>
HWY_INLINE Vector floor_divide(Tag tag, Vector x, Vector y) {
  const Vector rest = fmod(tag, x, y);
  const Vector truncated = hn::Round(hn::Div(hn::Sub(x, rest), y));
  const Vector whole =
      hn::Sub(truncated, hn::IfThenElseZero(has_rounded_up(tag, rest, y), hn::Set(tag, 1.0F)));
  const Vector quotient = hn::Div(x, y);
  return hn::IfThenElse(hn::Eq(y, hn::Zero(tag)), quotient, hn::CopySign(whole, quotient));
}

}  // namespace tenon::elementwise::HWY_NAMESPACE::functions
HWY_AFTER_NAMESPACE();

#endif
