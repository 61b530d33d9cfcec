#pragma once

#include <tenon/abi.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <tenon/sdk/attributes.hpp>
#include <tenon/sdk/dtype.hpp>
#include <type_traits>
#include <utility>

namespace tenon::sdk {

/// Computes one dense run of elements. It cannot fail, and its output may be one of its inputs.
using BlockFunction = void (*)(const TenonBlock* block);

/// When an elementwise body is chosen.
struct BodyOptions {
  DTypeSet dtypes = kAllDTypes;    ///< Matched against the dtype of the first data input.
  const char* preamble = nullptr;  ///< Source text that an expression needs.
  int priority = 0;                ///< The highest goes first.
  int version = 1;                 ///< Of another plugin's operator.
  int revision = 0;                ///< The last revision of that operator's schema that it knows.
  bool yields = false;             ///< Lets rewrites replace the calls of it that this body wins.
};

namespace detail {

template <typename Function, typename T>
consteval size_t arity() {
  if constexpr (std::is_invocable_v<Function, T>) {
    return 1;
  } else if constexpr (std::is_invocable_v<Function, T, T>) {
    return 2;
  } else {
    static_assert(std::is_invocable_v<Function, T, T, T>, "a body takes one to three elements");
    return 3;
  }
}

template <typename T, typename Function, size_t... kInput>
[[gnu::always_inline]] inline void map_elements(const TenonBlock& block, const Function& function,
                                                std::index_sequence<kInput...> /*inputs*/) {
  const std::array inputs = {static_cast<const T*>(block.inputs[kInput])...};
  using Result = decltype(function(static_cast<Widened<T>>(inputs[kInput][0])...));
  using Output = std::conditional_t<std::is_same_v<Result, bool>, bool, T>;

  auto* output = static_cast<Output*>(block.output);
  const int64_t count = block.count;
  for (int64_t index = 0; index < count; ++index) {
    output[index] = to_element<Output>(function(static_cast<Widened<T>>(inputs[kInput][index])...));
  }
}

/// Makes the function of a block whose operator has no attributes.
template <typename Function>
struct Unconfigured {
  Function operator()(const Attributes& /*attributes*/) const { return {}; }
};

template <typename T, typename Factory>
[[gnu::always_inline]] inline void map_block(const TenonBlock* block) {
  const auto function = Factory{}(Attributes(block->attributes, block->attribute_count));
  constexpr size_t kArity = arity<decltype(function), Widened<T>>();
  map_elements<T>(*block, function, std::make_index_sequence<kArity>());
}

template <typename T, typename Factory>
void baseline_block(const TenonBlock* block) {
  map_block<T, Factory>(block);
}

#ifdef __x86_64__
// FMA is left out, so that both forms round alike.
template <typename T, typename Factory>
[[gnu::target("avx2")]] void avx2_block(const TenonBlock* block) {
  map_block<T, Factory>(block);
}
#endif

/// The block function that applies what `Factory` makes to elements of type `T`.
template <typename T, typename Factory>
BlockFunction block_function() {
  static_assert(std::is_empty_v<Factory>, "an elementwise body must not capture");
#ifdef __x86_64__
  if constexpr (std::is_same_v<T, float>) {
    if (__builtin_cpu_supports("avx2")) {
      return &avx2_block<T, Factory>;
    }
  }
#endif
  return &baseline_block<T, Factory>;
}

inline TenonBodyDef body_definition(const BodyOptions& options) {
  TenonBodyDef definition{};
  definition.struct_size = sizeof(TenonBodyDef);
  definition.op_version = options.version;
  definition.dtypes = options.dtypes.bits;
  definition.priority = options.priority;
  definition.flags = options.yields ? TENON_KERNEL_YIELDS : 0;
  definition.revision = options.revision;
  definition.preamble = options.preamble;
  return definition;
}

}  // namespace detail
}  // namespace tenon::sdk
