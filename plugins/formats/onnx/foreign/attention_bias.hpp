/// What onnx.attention adds to its scores, to keep queries from keys.
#pragma once

#include <cstdint>
#include <tenon/plugin.hpp>

#include "foreign/key_spans.hpp"

namespace tenon::onnx_format {

enum AttentionInput : uint8_t {
  kAttentionQuery,
  kAttentionKey,
  kAttentionValue,
  kAttentionMask,
  kAttentionPastKey,
  kAttentionPastValue,
  kAttentionLengths,
};

struct AttentionBias {
  /// Broadcasts to (batch, heads, queries, keys). Absent if every query sees every key.
  sdk::Value addend;

  /// Whether each query sees no key at all, with a last axis of size 1. Absent if none can.
  sdk::Value is_blind;
};

/// `query` and `keys` have the axes (batch, heads, tokens, features), and `keys` includes the past.
AttentionBias attention_bias(const sdk::DecomposeContext& ctx, sdk::Value query, sdk::Value keys);

/// The call's own mask as an addend, with the axes of the scores.
sdk::Value given_addend(const sdk::DecomposeContext& ctx, sdk::Value keys);

/// The keys that causality, the window and the lengths leave in view. The bias includes them.
KeySpans spans_in_view(const sdk::DecomposeContext& ctx, sdk::Value query);

}  // namespace tenon::onnx_format
