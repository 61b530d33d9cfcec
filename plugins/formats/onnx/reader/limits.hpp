#pragma once

#include <cstdint>
#include <tenon/format.hpp>

namespace tenon::onnx_format {

/// How deep subgraphs and calls of functions may nest. It bounds every recursion in the reader.
inline constexpr int kMaxNesting = 64;

/// How many nodes a model may have once its functions are expanded.
inline constexpr int64_t kMaxNodes = 10'000'000;

inline void check_nesting(int depth) {
  sdk::require(depth <= kMaxNesting, "subgraphs and functions nest deeper than the limit of ",
               kMaxNesting);
}

inline void check_node_count(int64_t count) {
  sdk::require(count <= kMaxNodes, "the model exceeds the limit of ", kMaxNodes, " nodes");
}

}  // namespace tenon::onnx_format
