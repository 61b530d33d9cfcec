#pragma once

#include <tenon/abi.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <tenon/sdk/dtype.hpp>
#include <tenon/sdk/shape.hpp>
#include <tenon/sdk/tensor_view.hpp>
#include <type_traits>

namespace tenon::sdk {

/// The types in which list attributes are read.
using Ints = std::span<const int64_t>;
using Floats = std::span<const double>;

/// A graph held in an attribute.
class Subgraph {
 public:
  explicit Subgraph(const TenonGraph* graph) : graph_(graph) {
    detail::host->graph_arity(graph, &input_count_, &output_count_);
  }

  [[nodiscard]] int input_count() const { return input_count_; }
  [[nodiscard]] int output_count() const { return output_count_; }
  [[nodiscard]] const TenonGraph* raw() const { return graph_; }

 private:
  const TenonGraph* graph_;
  int32_t input_count_ = 0;
  int32_t output_count_ = 0;
};

/// The kind of attribute that is read as a `T`.
template <typename T>
consteval TenonAttributeKind attribute_kind() {
  if constexpr (std::is_same_v<T, bool>) {
    return TENON_ATTRIBUTE_BOOL;
  } else if constexpr (std::is_integral_v<T>) {
    return TENON_ATTRIBUTE_INT;
  } else if constexpr (std::is_floating_point_v<T>) {
    return TENON_ATTRIBUTE_FLOAT;
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    return TENON_ATTRIBUTE_STRING;
  } else if constexpr (std::is_same_v<T, DType>) {
    return TENON_ATTRIBUTE_DTYPE;
  } else if constexpr (std::is_same_v<T, Ints>) {
    return TENON_ATTRIBUTE_INTS;
  } else if constexpr (std::is_same_v<T, Floats>) {
    return TENON_ATTRIBUTE_FLOATS;
  } else if constexpr (std::is_same_v<T, Shape>) {
    return TENON_ATTRIBUTE_SIZES;
  } else if constexpr (std::is_same_v<T, TensorView>) {
    return TENON_ATTRIBUTE_TENSOR;
  } else {
    static_assert(std::is_same_v<T, Subgraph>, "not an attribute type");
    return TENON_ATTRIBUTE_GRAPH;
  }
}

/// The validated attributes of a call, with defaults filled in.
class Attributes {
 public:
  Attributes(const TenonAttribute* const* slots, int32_t count) : slots_(slots), count_(count) {}

  /// An attribute as bool, an integer, a float, std::string_view, DType, Ints, Floats, Shape,
  /// TensorView or Subgraph. Its place in the schema may stand for its name, and saves a search.
  template <typename T>
  [[nodiscard]] T attr(const char* name) const {
    return read<T>(find(name));
  }

  template <typename T>
  [[nodiscard]] T attr(int slot) const {
    if (slot >= count_) [[unlikely]] {
      throw Failure(TENON_PLUGIN_FAULT, to_text("the schema has no attribute ", slot));
    }
    return read<T>(*slots_[slot]);
  }

  /// Whether an optional attribute was given.
  [[nodiscard]] bool has_attr(const char* name) const {
    return find(name).kind != TENON_ATTRIBUTE_ABSENT;
  }

  [[nodiscard]] std::span<const TenonAttribute* const> raw_attributes() const {
    return {slots_, static_cast<size_t>(count_)};
  }

 private:
  [[nodiscard]] const TenonAttribute& find(const char* name) const {
    for (const TenonAttribute* attribute : raw_attributes()) {
      if (attribute->name[0] == name[0] && std::strcmp(attribute->name, name) == 0) {
        return *attribute;
      }
    }
    throw Failure(TENON_PLUGIN_FAULT, to_text("the schema has no attribute '", name, "'"));
  }

  template <typename T>
  static T read(const TenonAttribute& attribute) {
    if (attribute.kind != attribute_kind<T>()) [[unlikely]] {
      throw Failure(TENON_PLUGIN_FAULT, to_text("attribute '", attribute.name,
                                                "' is absent, or is read as another type"));
    }

    [[maybe_unused]] const auto count = static_cast<size_t>(attribute.count);
    if constexpr (std::is_integral_v<T> || std::is_same_v<T, DType>) {
      return static_cast<T>(attribute.integer);
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(attribute.real);
    } else if constexpr (std::is_same_v<T, Shape>) {
      return Shape(std::span(static_cast<const TenonDim*>(attribute.data), count));
    } else if constexpr (std::is_same_v<T, TensorView>) {
      return TensorView(*static_cast<const TenonTensor*>(attribute.data));
    } else if constexpr (std::is_same_v<T, Subgraph>) {
      return Subgraph(static_cast<const TenonGraph*>(attribute.data));
    } else {
      return T(static_cast<decltype(T().data())>(attribute.data), count);
    }
  }

  const TenonAttribute* const* slots_;
  int32_t count_;
};

}  // namespace tenon::sdk
