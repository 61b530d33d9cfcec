/// Attention in which each query sees one run of the keys, as causality, a window and the lengths
/// of sequences leave it. That needs no mask of all queries by all keys.
#pragma once

#include <tenon/plugin.hpp>

namespace tenon::onnx_format {

/// The keys from `starts` up to `stops`. Each has the axes (batch or 1, queries or 1), or is
/// absent.
struct KeySpans {
  sdk::Value starts = {};
  sdk::Value stops = {};

  /// Whether a query may see no key.
  bool may_be_empty = false;

  /// Lowers the stops to at most `limit`.
  void stop_at(sdk::Value limit);

  /// Whether each query sees each of the keys at `places`, in a shape that broadcasts to (batch,
  /// heads, queries, keys). It is absent if there are no bounds.
  [[nodiscard]] sdk::Value contain(sdk::Value places) const;
};

/// The operands and the result have the axes (batch, heads, tokens, features), and heads may share
/// keys. A query that sees none gives zeros. The scale is the call's "scale", if it has one. If a
/// query may see none, a mask must have the shape (batch or 1, 1, 1, keys or 1).
sdk::Value attend_within(const sdk::DecomposeContext& ctx, sdk::Value query, sdk::Value keys,
                         sdk::Value values, KeySpans spans, sdk::Value mask = {});

}  // namespace tenon::onnx_format
