#include "convert.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "halves.hpp"

namespace tenon::elementwise {
namespace {

using namespace sdk;

/// How many 16-bit floats are widened at a time.
constexpr int64_t kChunk = 256;

template <typename Integer, typename Float>
Integer truncate_and_saturate(Float value) {
  using Limits = std::numeric_limits<Integer>;
  // The greatest integer may round up, but then to the first float that is out of range.
  if (value >= static_cast<Float>(Limits::max())) {
    return Limits::max();
  }
  if (value > static_cast<Float>(Limits::min())) {
    return static_cast<Integer>(value);
  }
  return value <= 0 ? Limits::min() : 0;
}

template <typename From, typename To>
void convert_typed(const void* source, void* target, int64_t count) {
  const auto* from = static_cast<const From*>(source);
  auto* to = static_cast<To*>(target);
  for (int64_t index = 0; index < count; ++index) {
    if constexpr (std::is_floating_point_v<From> && kIntegers.contains(dtype_of<To>())) {
      to[index] = truncate_and_saturate<To>(from[index]);
    } else {
      to[index] = static_cast<To>(from[index]);
    }
  }
}

void convert_natively(DType from, const void* source, DType to, void* target, int64_t count) {
  visit_dtype<kAllDTypes.without(kHalves)>(from, [&]<typename From>() {
    // Integers wrap, so unless they come from floats, the target's sign does not matter.
    constexpr bool kWraps = std::is_integral_v<From>;
    constexpr DTypeSet kTargets = kAllDTypes.without(kWraps ? kHalves | kSigned : kHalves);
    visit_dtype<kTargets>(kTargets.contains(to) ? to : storage_dtype(to),
                          [&]<typename To>() { convert_typed<From, To>(source, target, count); });
  });
}

void convert(DType from, const void* source, DType to, void* target, int64_t count);

void convert_through_float32(DType from, const void* source, DType to, void* target,
                             int64_t count) {
  std::array<float, kChunk> floats;
  for (int64_t first = 0; first < count; first += kChunk) {
    const int64_t length = std::min(kChunk, count - first);
    convert(from, static_cast<const std::byte*>(source) + (first * element_bytes(from)),
            DType::float32, floats.data(), length);
    convert(DType::float32, floats.data(), to,
            static_cast<std::byte*>(target) + (first * element_bytes(to)), length);
  }
}

void convert(DType from, const void* source, DType to, void* target, int64_t count) {
  if (from == to) {
    std::memmove(target, source, count * element_bytes(to));
  } else if (!kHalves.contains(from) && !kHalves.contains(to)) {
    convert_natively(from, source, to, target, count);
  } else if (from == DType::float32) {
    narrow(to, static_cast<const float*>(source), target, count);
  } else if (to == DType::float32) {
    widen(from, source, static_cast<float*>(target), count);
  } else {
    convert_through_float32(from, source, to, target, count);
  }
}

}  // namespace

void convert_block(const TenonBlock* block) {
  convert(static_cast<DType>(block->input_dtypes[0]), block->inputs[0],
          static_cast<DType>(block->output_dtype), block->output, block->count);
}

void run_in_float32(const TenonBlock& block, BlockFunction body) {
  static constexpr std::array<TenonDType, 3> kAllFloat32 = {TENON_FLOAT32, TENON_FLOAT32,
                                                            TENON_FLOAT32};
  std::array<std::array<float, kChunk>, kAllFloat32.size()> floats;
  const std::array<const void*, kAllFloat32.size()> inputs = {floats[0].data(), floats[1].data(),
                                                              floats[2].data()};
  std::array<float, kChunk> results;

  const auto half = static_cast<DType>(block.input_dtypes[0]);
  const auto output = static_cast<DType>(block.output_dtype);
  const DType computed = output == DType::boolean ? output : DType::float32;
  TenonBlock chunk = block;
  chunk.inputs = inputs.data();
  chunk.input_dtypes = kAllFloat32.data();
  chunk.output = results.data();
  chunk.output_dtype = static_cast<TenonDType>(computed);

  for (int64_t first = 0; first < block.count; first += kChunk) {
    chunk.count = std::min(kChunk, block.count - first);
    for (int input = 0; input < block.input_count; ++input) {
      convert(half, static_cast<const uint16_t*>(block.inputs[input]) + first, DType::float32,
              floats[input].data(), chunk.count);
    }
    body(&chunk);
    convert(computed, results.data(), output,
            static_cast<std::byte*>(block.output) + (first * element_bytes(output)), chunk.count);
  }
}

}  // namespace tenon::elementwise
