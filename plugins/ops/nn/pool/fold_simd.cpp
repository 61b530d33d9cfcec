#include "fold_simd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "pool/fold_simd.cpp"
#include <hwy/foreach_target.h>  // IWYU pragma: keep
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tenon::nn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T, typename Join>
HWY_INLINE void fold_vectors(const Fold<T> fold, const Join& join) {
  const hn::ScalableTag<T> tag;
  constexpr int64_t kLength = hn::MaxLanes(tag);

  // `load(first)` reads the part of a run that is at hand.
  const auto folded = [&](const T* items, const T* results, const auto& load) HWY_ATTR {
    auto result = fold.continues ? join(load(results), load(items)) : load(items);
    for (int64_t tap = 1; tap < fold.taps; ++tap) {
      result = join(result, load(items + (tap * fold.tap_step)));
    }
    return result;
  };

  for (int64_t run = 0; run < fold.runs; ++run) {
    const T* items = fold.items + (run * fold.run_step);
    T* results = fold.results + (run * fold.length);
    int64_t start = 0;
    for (; start + kLength <= fold.length; start += kLength) {
      const auto load = [&](const T* first) HWY_ATTR { return hn::LoadU(tag, first + start); };
      hn::StoreU(folded(items, results, load), tag, results + start);
    }
    if (const size_t rest = fold.length - start; rest > 0) {
      const auto load = [&](const T* first)
                            HWY_ATTR { return hn::LoadN(tag, first + start, rest); };
      hn::StoreN(folded(items, results, load), tag, results + start, rest);
    }
  }
}

void greatest_floats(const Fold<float>& fold) {
  fold_vectors(fold, [](auto best, auto item) HWY_ATTR {
    return hn::IfThenElse(hn::Or(hn::Gt(item, best), hn::IsNaN(item)), item, best);
  });
}

void greatest_signed(const Fold<int8_t>& fold) {
  fold_vectors(fold, [](auto best, auto item) HWY_ATTR { return hn::Max(best, item); });
}

void greatest_unsigned(const Fold<uint8_t>& fold) {
  fold_vectors(fold, [](auto best, auto item) HWY_ATTR { return hn::Max(best, item); });
}

void fold_sums(const Fold<float>& fold) {
  fold_vectors(fold, [](auto sum, auto item) HWY_ATTR { return hn::Add(sum, item); });
}

}  // namespace
}  // namespace tenon::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::nn {

HWY_EXPORT(greatest_floats);
HWY_EXPORT(greatest_signed);
HWY_EXPORT(greatest_unsigned);
HWY_EXPORT(fold_sums);

void fold_greatest(const Fold<float>& fold) { HWY_DYNAMIC_DISPATCH(greatest_floats)(fold); }
void fold_greatest(const Fold<int8_t>& fold) { HWY_DYNAMIC_DISPATCH(greatest_signed)(fold); }
void fold_greatest(const Fold<uint8_t>& fold) { HWY_DYNAMIC_DISPATCH(greatest_unsigned)(fold); }
void fold_sums(const Fold<float>& fold) { HWY_DYNAMIC_DISPATCH(fold_sums)(fold); }

}  // namespace tenon::nn
#endif
