#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "values.hpp"

namespace tenon::ort {

/// A compiled graph as the kernel of one of ONNX Runtime's nodes, whose outputs are the graph's.
/// Many threads may run it at once.
class GraphKernel {
 public:
  /// `input_places` tells which input of the node each input of the graph is.
  GraphKernel(const Graph& graph, std::vector<size_t> input_places);

  void run(OrtKernelContext* context);

 private:
  using OutputTypes = std::shared_ptr<const std::vector<ValueType>>;

  /// What the inputs' shapes tell of the outputs, or null if that is not worth finding out yet.
  OutputTypes foresee(std::span<const Tensor> inputs);

  /// ONNX Runtime's memory for an output, or an absent tensor if the node leaves it out.
  [[nodiscard]] Tensor output_of(const Ort::KernelContext& context, size_t index,
                                 const Shape& shape) const;

  Runtime runtime_;
  Function function_;
  std::vector<size_t> input_places_;

  /// By the inputs' ranks and sizes.
  std::map<std::vector<int64_t>, OutputTypes> foreseen_;
  std::mutex mutex_;
};

}  // namespace tenon::ort
