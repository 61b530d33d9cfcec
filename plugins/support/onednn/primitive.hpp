#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <tenon/sdk/kernel.hpp>

namespace tenon::onednn {

/// A float32 layout, with its axes in oneDNN's order. No stride may be negative.
dnnl::memory::desc layout(sdk::Ints shape, sdk::Ints strides);

/// A float32 layout for the primitive to choose.
dnnl::memory::desc any_layout(sdk::Ints shape);

/// The input that holds a primitive's weights, and its elements' places on oneDNN's axes. Strides
/// may be zero or negative.
struct Weights {
  int input;
  sdk::Extents shape;
  sdk::Extents strides;
};

/// The memory of one argument, such as DNNL_ARG_SRC. One without data is left out.
struct Binding {
  int argument;
  const void* data;
};

/// A primitive of oneDNN that belongs to a prepared kernel, and runs on many threads at once.
class Primitive {
 public:
  /// Makes a primitive's descriptor, with the attributes given, to which it may add post-ops.
  using Describe = std::function<dnnl::primitive_desc(const dnnl::engine&, dnnl::primitive_attr&)>;

  /// Declines the call if oneDNN has no implementation, and else logs "oneDNN runs <name>" at debug
  /// level and requests the kernel's workspace. `weights` are brought into the primitive's layout:
  /// once if they are constant, and else in each run.
  Primitive(sdk::PrepareContext& ctx, const Describe& describe,
            const std::optional<Weights>& weights = std::nullopt);

  /// The start of the workspace that it uses. A kernel that needs more requests the sum.
  [[nodiscard]] int64_t workspace_bytes() const { return workspace_bytes_; }

  /// Runs it. The scratchpad and the constructor's `weights` need no binding.
  void run(sdk::KernelContext& ctx, std::initializer_list<Binding> bindings) const;

 private:
  class Packer {
   public:
    Packer(const Weights& weights, const dnnl::memory::desc& packed);

    [[nodiscard]] int input() const { return weights_.input; }

    void pack(const sdk::TensorView& source, void* packed, sdk::Threads threads) const;

   private:
    Weights weights_;
    bool gathers_;
    dnnl::memory::desc source_layout_;
    dnnl::memory::desc packed_layout_;
    dnnl::reorder reorder_;
  };

  void prepare_weights(sdk::PrepareContext& ctx, const Weights& weights);

  dnnl::primitive_desc descriptor_;
  dnnl::primitive primitive_;
  int64_t scratchpad_bytes_ = 0;
  int64_t workspace_bytes_ = 0;
  const void* packed_weights_ = nullptr;
  std::optional<Packer> run_time_packer_;
};

}  // namespace tenon::onednn
