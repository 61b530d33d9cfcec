/// What the generated headers in tenon/ops/ are written in.
#pragma once

#include <tenon/abi.h>

#include <atomic>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <tenon/core/attribute.hpp>
#include <tenon/core/graph.hpp>
#include <tenon/core/shape.hpp>
#include <tenon/core/tensor.hpp>
#include <tenon/sdk/axis_vector.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tenon {

/// An input of integers such as a shape or axes: a number, a list, a Shape or a tensor. `{}` is the
/// empty list, which is not the same as `absent()`.
class Integers {
 public:
  Integers() = default;

  template <std::integral Integer>
  Integers(Integer number) : numbers_{static_cast<int64_t>(number)}, form_(Form::number) {}

  Integers(std::initializer_list<int64_t> numbers)
      : Integers(std::span(numbers.begin(), numbers.size())) {}
  Integers(const std::vector<int64_t>& numbers) : Integers(std::span(numbers)) {}
  Integers(const Shape& shape) : Integers(std::span(shape.begin(), shape.end())) {}
  Integers(std::span<const int64_t> numbers);
  Integers(Tensor tensor) : tensor_(std::move(tensor)), form_(Form::tensor) {}

  [[nodiscard]] static Integers absent() { return Tensor(); }

  /// The tensor that it stands for, in the runtime of `device`.
  [[nodiscard]] Tensor tensor(const Device& device) const;

 private:
  enum class Form : uint8_t { list, number, tensor };

  sdk::Extents numbers_;
  std::vector<int64_t> many_numbers_;
  Tensor tensor_;
  Form form_ = Form::list;
};

namespace typed {

/// Names an operator, and lets each runtime remember what the name resolved to.
struct OperatorName {
  const char* name;
  int version;
  const char* plugin;
  std::atomic<int32_t> cache_slot = -1;
};

/// Calls an operator whose inputs are in the schema's order, with null or an absent tensor for one
/// left out. `device` is null to follow the inputs.
void call(OperatorName& op, const Device* device, std::span<const Tensor* const> inputs,
          std::span<const TenonAttribute> attributes, std::span<Tensor> outputs);

/// The same, for an operator whose attributes tell how many outputs it has.
std::vector<Tensor> call_variadic(OperatorName& op, const Device* device,
                                  std::span<const Tensor* const> inputs,
                                  std::span<const TenonAttribute> attributes);

/// The inputs of a call: `fixed`, and then `rest`.
std::vector<const Tensor*> inputs_of(std::initializer_list<const Tensor*> fixed,
                                     const std::vector<Tensor>& rest);

/// The device of the first tensor of a variadic input, which must not be empty.
Device device_of(const std::vector<Tensor>& tensors);

/// A host's number as a tensor beside `partner`, whose dtype it takes unless it is of a higher
/// kind.
Tensor scalar_beside(const Tensor& partner, bool number);
Tensor scalar_beside(const Tensor& partner, int64_t number);
Tensor scalar_beside(const Tensor& partner, uint64_t number);
Tensor scalar_beside(const Tensor& partner, double number);

template <typename Number>
  requires std::is_arithmetic_v<Number>
Tensor scalar_beside(const Tensor& partner, Number number) {
  using Integer = std::conditional_t<std::is_signed_v<Number>, int64_t, uint64_t>;
  using Wide = std::conditional_t<std::is_floating_point_v<Number>, double, Integer>;
  return scalar_beside(partner, static_cast<Wide>(number));
}

/// An attribute that points into `value`. Sizes are given as integers, and a tensor is dense and in
/// host memory.
TenonAttribute attribute(const char* name, bool value);
TenonAttribute attribute(const char* name, int64_t value);
TenonAttribute attribute(const char* name, double value);
TenonAttribute attribute(const char* name, DType value);
TenonAttribute attribute(const char* name, const std::string& value);
TenonAttribute attribute(const char* name, const std::vector<int64_t>& value);
TenonAttribute attribute(const char* name, const std::vector<double>& value);
TenonAttribute attribute(const char* name, const Tensor& value);
TenonAttribute attribute(const char* name, const Graph& value);
TenonAttribute absent_attribute(const char* name);

template <typename T>
TenonAttribute attribute(const char* name, const std::optional<T>& value) {
  return value ? attribute(name, *value) : absent_attribute(name);
}

}  // namespace typed
}  // namespace tenon
