#pragma once

#include <tenon/abi.h>

#include <tenon/sdk/attributes.hpp>
#include <tenon/sdk/builder.hpp>

namespace tenon::sdk {

/// From ABI 1.1: builds a graph that a gradient passes to an operator as an attribute. It shares no
/// values with the builder that it starts from, and it and its graph last until the gradient
/// returns.
class SubgraphBuilder : public Builder {
 public:
  [[nodiscard]] static SubgraphBuilder begin(const Builder& parent) {
    TenonBuilder* child = nullptr;
    detail::check(detail::host_since(1).begin_graph(parent.raw_builder(), &child));
    return SubgraphBuilder(child);
  }

  /// A size that is no number is left open.
  [[nodiscard]] Value add_input(DType dtype, const PartialShape& shape) const {
    TenonPort port = blank_port();
    port.dtype = static_cast<TenonDType>(dtype);
    if (shape) {
      port.rank = static_cast<int32_t>(shape->rank());
      port.shape = reinterpret_cast<const TenonDim*>(shape->data());
    }

    TenonValue value = 0;
    detail::check(detail::host->add_input(raw_builder(), &port, &value));
    return {raw_builder(), value};
  }

  /// An input with the type of any builder's value.
  [[nodiscard]] Value add_input_like(Value like) const {
    return add_input(like.dtype(), like.partial_shape());
  }

  void add_output(Value value) const {
    const TenonPort port = blank_port();
    detail::check(detail::host->add_output(raw_builder(), &port, value.raw()));
  }

  /// Nothing can be added afterwards.
  [[nodiscard]] Subgraph finish() const {
    const TenonGraph* graph = nullptr;
    detail::check(detail::host->end_graph(raw_builder(), &graph));
    return Subgraph(graph);
  }

 private:
  explicit SubgraphBuilder(TenonBuilder* builder) : Builder(builder) {}

  static TenonPort blank_port() {
    TenonPort port{};
    port.struct_size = sizeof(TenonPort);
    port.rank = TENON_RANK_UNKNOWN;
    return port;
  }
};

}  // namespace tenon::sdk
