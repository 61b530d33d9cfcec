#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <tenon/sdk/workspace.hpp>

namespace tenon::onednn {

/// A float32 layout, with its axes in oneDNN's order. No stride may be negative.
dnnl::memory::desc layout(sdk::Ints shape, sdk::Ints strides);

/// A float32 layout for the primitive to choose.
dnnl::memory::desc any_layout(sdk::Ints shape);

/// A primitive's weights.
struct Weights {
  /// The input that holds them. Without one the primitive computes their gradient, into output 0.
  std::optional<int> input;

  /// On oneDNN's axes, which may split those of the tensor.
  sdk::Extents shape;
};

/// The memory of one argument, such as DNNL_ARG_SRC. One without data is left out.
struct Binding {
  int argument;
  const void* data;
};

/// A primitive of oneDNN that belongs to a prepared kernel, and runs on many threads at once.
class Primitive {
 public:
  /// Makes a primitive's descriptor, with the attributes given.
  using Describe =
      std::function<dnnl::primitive_desc(const dnnl::engine&, const dnnl::primitive_attr&)>;

  /// Declines the call if oneDNN has no implementation, and else logs "oneDNN runs <name>" at debug
  /// level and sets its part of the workspace aside. `weights` are brought into the primitive's
  /// layout: once if they are constant, and else in each run.
  Primitive(sdk::PrepareContext& ctx, const Describe& describe, const Weights& weights);

  /// Runs it. The scratchpad and the constructor's `weights` need no binding.
  void run(sdk::KernelContext& ctx, std::initializer_list<Binding> bindings) const;

 private:
  void prepare_weights(sdk::PrepareContext& ctx);
  void pack(const sdk::TensorView& source, void* packed, sdk::Threads threads) const;

  dnnl::primitive_desc descriptor_;
  dnnl::primitive primitive_;
  sdk::WorkspaceBuffer<> scratchpad_;

  Weights weights_;
  dnnl::memory::desc dense_layout_;
  dnnl::memory::desc packed_layout_;
  const void* packed_constant_ = nullptr;
  sdk::WorkspaceBuffer<> packed_fresh_;

  /// Packs the weights, or unpacks their gradient.
  dnnl::reorder reorder_;
};

}  // namespace tenon::onednn
