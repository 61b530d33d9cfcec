#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <oneapi/dnnl/dnnl.hpp>
#include <tenon/sdk/workspace.hpp>

namespace tenon::onednn {

/// A float32 layout for the primitive to choose.
dnnl::memory::desc any_layout(sdk::Ints shape);

/// The memory of one argument, such as DNNL_ARG_SRC. One without data is left out.
struct Binding {
  int argument;
  const void* data;
};

/// A primitive of oneDNN that computes the gradient of some weights, into a kernel's output 0. It
/// belongs to that prepared kernel, and runs on many threads at once.
class Primitive {
 public:
  /// Makes a primitive's descriptor, with the attributes given.
  using Describe =
      std::function<dnnl::primitive_desc(const dnnl::engine&, const dnnl::primitive_attr&)>;

  /// Declines the call if oneDNN has no implementation, and else logs "oneDNN runs <name>" at debug
  /// level and sets its part of the workspace aside. `weights` is the output's shape on
  /// oneDNN's axes, which may split those of the tensor.
  Primitive(sdk::PrepareContext& ctx, const Describe& describe, sdk::Ints weights);

  /// Runs it. The scratchpad and the gradient need no binding.
  void run(sdk::KernelContext& ctx, std::initializer_list<Binding> bindings) const;

 private:
  dnnl::primitive_desc descriptor_;
  dnnl::primitive primitive_;
  sdk::WorkspaceBuffer<> scratchpad_;

  // The primitive writes the gradient in a layout of its own.
  dnnl::memory::desc dense_layout_;
  dnnl::memory::desc packed_layout_;
  sdk::WorkspaceBuffer<> packed_;
  dnnl::reorder unpack_;
};

}  // namespace tenon::onednn
