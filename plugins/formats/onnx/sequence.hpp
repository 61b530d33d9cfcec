/// ONNX's sequences of tensors, as tensors. They exist only while a model is read.
#pragma once

#include <cstdint>
#include <tenon/format.hpp>
#include <variant>
#include <vector>

namespace tenon::onnx_format {

/// Items that can be counted as the model is read.
struct ListedItems {
  sdk::DType dtype;
  sdk::Values values = {};
};

/// The parts of a tensor along one axis.
struct SplitItems {
  sdk::Value whole;
  sdk::Value lengths;
  int64_t axis;
  bool keeps_axis;  ///< If not, each length is 1.
};

/// Any items of one rank. This is how a sequence enters and leaves a subgraph.
struct PackedItems {
  sdk::Value elements;  ///< A vector: those of the first item, of the second, and so on.
  sdk::Value shapes;    ///< A row for each item.
};

using Sequence = std::variant<ListedItems, SplitItems, PackedItems>;

/// Which of a node's or graph's operands are sequences, each of which takes two tensors.
using SequenceFlags = std::vector<bool>;

sdk::DType item_dtype(const Sequence& sequence);

PackedItems packed(const sdk::Builder& builder, const Sequence& sequence);

}  // namespace tenon::onnx_format
