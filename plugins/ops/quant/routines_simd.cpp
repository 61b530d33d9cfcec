#include <vector>

#include "routines.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "routines_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

#include "block_panel-inl.hpp"
#include "integer_panel-inl.hpp"
#include "rounding-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::quant::HWY_NAMESPACE {
namespace {

template <Dot kNarrow, Dot kWide>
constexpr Routines routines_with(const char* name) {
  return {.name = name,
          .panel_width = kPanelWidth,
          .rounded_panel_width = kRoundedWidth,
          .multiply_integers = multiply_integers<kNarrow, kWide>,
          .multiply_depthwise = multiply_depthwise<kNarrow>,
          .sum_bytes = sum_bytes,
          .round_blocks = round_blocks,
          .multiply_rounded_blocks = multiply_rounded_blocks<kNarrow, kWide>,
          .multiply_float_blocks = multiply_float_blocks,
          .add_bytes = add_bytes,
          .find_range = find_range,
          .quantize_uniformly = quantize_uniformly,
          .quantize = quantize_bytes,
          .dequantize = dequantize_bytes};
}

#if HWY_TARGET == HWY_AVX3
constexpr Routines kPlain = routines_with<Dot::narrow, Dot::widening>("avx512");
constexpr Routines kVnni = routines_with<Dot::vnni, Dot::vnni>("avx512_vnni");
#elif HWY_TARGET == HWY_AVX2
constexpr Routines kPlain = routines_with<Dot::narrow, Dot::widening>("avx2");
constexpr Routines kVnni = routines_with<Dot::vnni, Dot::vnni>("avx_vnni");
#else
constexpr Routines kPlain = routines_with<Dot::widening, Dot::widening>("baseline");
#endif

}  // namespace
}  // namespace tenon::quant::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::quant {
namespace {

std::vector<Routines> find_supported_routines() {
  std::vector<Routines> found;
#if HWY_STATIC_TARGET != HWY_AVX2 && HWY_STATIC_TARGET != HWY_AVX3
  found.push_back(HWY_STATIC_DISPATCH(kPlain));
#endif

#if HWY_TARGETS & HWY_AVX2
  if ((hwy::SupportedTargets() & HWY_AVX2) != 0) {
    found.push_back(N_AVX2::kPlain);
    if (__builtin_cpu_supports("avxvnni")) {
      found.push_back(N_AVX2::kVnni);
    }
  }
#endif

#if HWY_TARGETS & HWY_AVX3
  if ((hwy::SupportedTargets() & HWY_AVX3) != 0) {
    found.push_back(N_AVX3::kPlain);
    if (__builtin_cpu_supports("avx512vnni")) {
      found.push_back(N_AVX3::kVnni);
    }
  }
#endif
  return found;
}

}  // namespace

std::span<const Routines> supported_routines() {
  static const std::vector<Routines> routines = find_supported_routines();
  return routines;
}

}  // namespace tenon::quant
#endif
