#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format {
namespace {

using namespace sdk;

constexpr DTypeSet kKeyDTypes =
    DType::float32 | DType::float64 | DType::int16 | DType::int32 | DType::int64;

void find_keys_shape(ShapeContext& ctx) {
  ctx.unify_input(1, {Dim::unknown()}, "'keys' must be a vector");
  same_shape(ctx);
}

void find_keys_dtype(DTypeContext& ctx) {
  ctx.promote(0, 2);
  ctx.set_output(0, DType::int64);
}

/// The order of `sort`, in which NaN is last.
template <typename T>
bool sorts_before(T left, T right) {
  return left < right || (std::isnan(right) && !std::isnan(left));
}

template <typename T>
int64_t place_of_key(T wanted, std::span<const T> keys) {
  const auto found = std::ranges::lower_bound(keys, wanted, sorts_before<T>);
  return found == keys.end() || sorts_before(wanted, *found) ? std::ssize(keys)
                                                             : found - keys.begin();
}

void find_keys_cpu(KernelContext& ctx) {
  visit_dtype<kKeyDTypes>(ctx.input_dtype(0), [&]<typename T>() {
    const std::span<const T> keys = ctx.input(1).elements<T>();
    std::ranges::transform(ctx.input(0).elements<T>(), ctx.output(0).data<int64_t>(),
                           [keys](T wanted) { return place_of_key(wanted, keys); });
  });
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.find_keys", find_keys_shape, find_keys_dtype)
      .doc(
          "Gives the first place of each element among sorted keys, or else their count. NaN finds "
          "NaN.")
      .example("[7, 4, 2], [2, 5, 7]", "[2, 3, 0]")
      .input("x", kKeyDTypes)
      .input("keys", kKeyDTypes)
      .output("places")
      .kernel("cpu", find_keys_cpu);
}

}  // namespace tenon::onnx_format
