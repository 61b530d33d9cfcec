/// What importers and exporters ask about a value before the graph runs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <tenon/format.hpp>

namespace tenon::onnx_format {

inline bool is_scalar(sdk::Value value) { return value.has_rank() && value.rank() == 0; }

/// Whether `list` is a constant with no element below `least` or above `most`.
inline bool lies_within(sdk::Value list, int64_t least, int64_t most) {
  return list.is_constant() && std::ranges::all_of(list.integers(), [=](int64_t item) {
           return item >= least && item <= most;
         });
}

inline bool is_at_least(sdk::Value list, int64_t least) {
  return lies_within(list, least, INT64_MAX);
}

}  // namespace tenon::onnx_format
