#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <tenon/sdk/argument.hpp>
#include <tenon/sdk/shape.hpp>
#include <tenon/sdk/tensor_view.hpp>
#include <type_traits>
#include <vector>

namespace tenon::sdk {

class Builder;

/// A tensor in a builder: computed already, or the result of a node. The default one is absent.
class Value {
 public:
  Value() = default;

  Value(TenonBuilder* builder, TenonValue handle) : builder_(builder), handle_(handle) {}

  explicit operator bool() const { return handle_ != 0; }
  bool operator==(const Value& other) const { return handle_ == other.handle_; }

  [[nodiscard]] DType dtype() const { return static_cast<DType>(describe().dtype); }
  [[nodiscard]] bool has_rank() const { return describe().rank != TENON_RANK_UNKNOWN; }

  /// If the rank is unknown, the callback declines.
  [[nodiscard]] Shape shape() const { return Shape::of(describe()); }
  [[nodiscard]] int64_t rank() const { return shape().rank(); }

  [[nodiscard]] PartialShape partial_shape() const {
    return has_rank() ? PartialShape(shape()) : std::nullopt;
  }

  [[nodiscard]] bool is_constant() const { return (describe().flags & TENON_TENSOR_CONSTANT) != 0; }

  /// The elements, dense and in host memory, if they are known yet.
  [[nodiscard]] std::optional<TensorView> try_read() const {
    const TenonTensor* tensor = nullptr;
    const TenonStatus status = detail::host->read_value(builder(), handle_, &tensor);
    if (status == TENON_DECLINED) {
      return std::nullopt;
    }
    detail::check(status);
    return TensorView(*tensor);
  }

  /// The elements. If they are not known yet, the callback declines.
  [[nodiscard]] TensorView read() const {
    const std::optional<TensorView> tensor = try_read();
    if (!tensor) {
      decline();
    }
    return *tensor;
  }

  /// The elements as integers. If they are not known yet, the callback declines.
  [[nodiscard]] std::vector<int64_t> integers() const {
    const TensorView tensor = read();
    std::vector<int64_t> numbers(tensor.count());
    for (int64_t index = 0; index < tensor.count(); ++index) {
      numbers[index] = tensor.item<int64_t>(index);
    }
    return numbers;
  }

  [[nodiscard]] TenonValue raw() const { return handle_; }

  /// The builder that it belongs to.
  [[nodiscard]] Builder owner() const;

 private:
  [[nodiscard]] TenonBuilder* builder() const {
    if (handle_ == 0) {
      throw Failure(TENON_PLUGIN_FAULT, "an absent value is used");
    }
    return builder_;
  }

  [[nodiscard]] const TenonTensor& describe() const {
    const TenonTensor* tensor = detail::host->describe(builder(), handle_);
    if (tensor == nullptr) {
      throw Failure(TENON_PLUGIN_FAULT, "a value is used after its release");
    }
    return *tensor;
  }

  TenonBuilder* builder_ = nullptr;
  TenonValue handle_ = 0;
};

using Values = std::vector<Value>;

/// A call in full, for the few that need more than `Builder::call`.
struct NodeSpec {
  std::string op;
  Values inputs = {};
  Arguments arguments = {};
  int output_count = 1;
  int version = 0;  ///< The highest to accept; 0 takes any.
  std::string name = {};
  std::vector<std::string> output_names = {};  ///< One per output, or none.
};

/// Calls operators by name, to build a graph or to run them at once.
class Builder {
 public:
  explicit Builder(TenonBuilder* builder) : builder_(builder) {}

  /// Calls an operator for its first output. An absent value leaves an optional input out.
  [[gnu::noinline]] Value call(const std::string& op, const Values& inputs,
                               const Arguments& arguments = {}) const {
    return add({.op = op, .inputs = inputs, .arguments = arguments})[0];
  }

  [[gnu::noinline]] Values add(const NodeSpec& spec) const {
    std::vector<TenonAttribute> attributes;
    std::vector<const TenonAttribute*> attribute_pointers;
    attributes.reserve(spec.arguments.size());
    for (const Argument& argument : spec.arguments) {
      attribute_pointers.push_back(&attributes.emplace_back(argument.raw()));
    }

    std::vector<const char*> output_names(spec.output_count, "");
    for (size_t index = 0; index < spec.output_names.size(); ++index) {
      output_names.at(index) = spec.output_names[index].c_str();
    }

    const std::vector<TenonValue> inputs = handles_of(spec.inputs);
    std::vector<TenonValue> outputs(spec.output_count);
    const TenonNode node{.struct_size = sizeof(TenonNode),
                         .op_version = spec.version,
                         .op = spec.op.c_str(),
                         .name = spec.name.c_str(),
                         .attribute_count = static_cast<int32_t>(attributes.size()),
                         .input_count = static_cast<int32_t>(inputs.size()),
                         .output_count = spec.output_count,
                         .reserved = 0,
                         .attributes = attribute_pointers.data(),
                         .inputs = inputs.data(),
                         .outputs = outputs.data(),
                         .output_names = output_names.data()};
    detail::check(detail::host->add_node(builder_, &node));
    return values_of(outputs);
  }

  /// Whether an operator is loaded, in a version not above `version` unless that is 0.
  [[nodiscard]] bool has_operator(const std::string& op, int version = 0) const {
    return detail::host->find_operator(builder_, op.c_str(), version) != 0;
  }

  /// A copy of dense elements in host memory.
  [[nodiscard]] Value constant(DType dtype, Ints shape, const void* data) const {
    Extents sizes(shape);
    Extents strides = dense_strides(shape);
    const TenonTensor tensor{.struct_size = sizeof(TenonTensor),
                             .kind = TENON_KIND_TENSOR,
                             .dtype = static_cast<TenonDType>(dtype),
                             .rank = static_cast<int32_t>(sizes.size()),
                             .shape = sizes.data(),
                             .strides = strides.data(),
                             .data = const_cast<void*>(data),
                             .flags = TENON_TENSOR_DENSE};
    TenonValue handle = 0;
    detail::check(detail::host->add_constant(builder_, &tensor, &handle));
    return {builder_, handle};
  }

  /// A constant int64 vector.
  [[nodiscard]] Value integers(Ints numbers) const {
    return constant(DType::int64, Extents{static_cast<int64_t>(numbers.size())}, numbers.data());
  }

  /// An int64 vector of sizes. If one is a symbol that cannot be followed, the callback declines.
  [[nodiscard]] Value sizes(const Shape& shape) const {
    TenonValue handle = 0;
    detail::check(detail::host_since(1).add_sizes(builder_,
                                                  reinterpret_cast<const TenonDim*>(shape.data()),
                                                  static_cast<int32_t>(shape.rank()), &handle));
    return {builder_, handle};
  }

  /// Whether `left < right` for the shapes at hand. What is built then serves only shapes with the
  /// same answer. If there is no telling, the callback declines.
  [[nodiscard]] bool is_less(Dim left, Dim right) const {
    uint32_t answer = 0;
    detail::check(detail::host_since(1).assume_order(builder_, left.raw(), right.raw(), &answer));
    return answer != 0;
  }

  /// A constant of rank 0.
  template <typename Number>
  [[nodiscard, gnu::noinline]] Value scalar(Number number, DType dtype) const {
    Value value;
    visit_dtype(dtype, [&]<typename T>() {
      const T element = to_element<T>(number);
      value = constant(dtype, {}, &element);
    });
    return value;
  }

  /// Runs a graph, or adds its nodes.
  Values call_graph(Subgraph graph, const Values& inputs) const {
    require(static_cast<int>(inputs.size()) == graph.input_count(), "a subgraph takes ",
            graph.input_count(), " inputs, but is given ", inputs.size());
    std::vector<TenonValue> outputs(graph.output_count());
    detail::check(
        detail::host->call_graph(builder_, graph.raw(), handles_of(inputs).data(), outputs.data()));
    return values_of(outputs);
  }

  /// In a gradient, from ABI 1.1: the gradient of each wanted input of a graph, or an absent value
  /// for zeros. An output whose own gradient is absent has no part in them.
  [[nodiscard]] Values call_graph_gradient(Subgraph graph, const Values& inputs,
                                           const Values& output_gradients,
                                           const std::vector<bool>& wanted) const {
    require(std::ssize(inputs) == graph.input_count() && wanted.size() == inputs.size() &&
                std::ssize(output_gradients) == graph.output_count(),
            "the gradient of a subgraph needs a value and a flag for each of its ",
            graph.input_count(), " inputs, and a value for each of its ", graph.output_count(),
            " outputs");

    const std::vector<uint8_t> flags(wanted.begin(), wanted.end());
    std::vector<TenonValue> gradients(inputs.size());
    detail::check(detail::host_since(1).call_graph_gradient(
        builder_, graph.raw(), handles_of(inputs).data(), handles_of(output_gradients).data(),
        flags.data(), gradients.data()));
    return values_of(gradients);
  }

  /// Says that a value will not be used again.
  void release(Value value) const { detail::host->release_value(builder_, value.raw()); }

  [[nodiscard]] TenonBuilder* raw_builder() const { return builder_; }

 protected:
  [[nodiscard]] Values values_of(std::span<const TenonValue> handles) const {
    Values values;
    values.reserve(handles.size());
    for (const TenonValue handle : handles) {
      values.emplace_back(builder_, handle);
    }
    return values;
  }

 private:
  static std::vector<TenonValue> handles_of(const Values& values) {
    std::vector<TenonValue> handles;
    handles.reserve(values.size());
    for (const Value& value : values) {
      handles.push_back(value.raw());
    }
    return handles;
  }

  TenonBuilder* builder_;
};

inline Builder Value::owner() const { return Builder(builder()); }

/// What may stand beside a Value in arithmetic.
template <typename T>
concept Operand = std::is_same_v<T, Value> || std::is_arithmetic_v<T>;

template <typename Left, typename Right>
concept ValueOperands = Operand<Left> && Operand<Right> &&
                        (std::is_same_v<Left, Value> || std::is_same_v<Right, Value>);

namespace detail {

/// A number takes its partner's dtype, unless it is a fraction beside integers.
template <typename Number>
Value scalar_beside(Value partner, Number number) {
  const bool needs_float = std::is_floating_point_v<Number> && !kFloats.contains(partner.dtype());
  return partner.owner().scalar(number, needs_float ? DType::float32 : partner.dtype());
}

template <typename Left, typename Right>
Value arithmetic(const char* op, Left left, Right right) {
  if constexpr (std::is_arithmetic_v<Left>) {
    return arithmetic(op, scalar_beside(right, left), right);
  } else if constexpr (std::is_arithmetic_v<Right>) {
    return arithmetic(op, left, scalar_beside(left, right));
  } else {
    return left.owner().call(op, {left, right});
  }
}

}  // namespace detail

/// These call the operators "add", "subtract", "multiply", "divide" and "negative".
template <typename Left, typename Right>
  requires ValueOperands<Left, Right>
Value operator+(Left left, Right right) {
  return detail::arithmetic("add", left, right);
}

template <typename Left, typename Right>
  requires ValueOperands<Left, Right>
Value operator-(Left left, Right right) {
  return detail::arithmetic("subtract", left, right);
}

template <typename Left, typename Right>
  requires ValueOperands<Left, Right>
Value operator*(Left left, Right right) {
  return detail::arithmetic("multiply", left, right);
}

template <typename Left, typename Right>
  requires ValueOperands<Left, Right>
Value operator/(Left left, Right right) {
  return detail::arithmetic("divide", left, right);
}

inline Value operator-(Value value) { return value.owner().call("negative", {value}); }

}  // namespace tenon::sdk
