#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tenon/plugin.hpp>

namespace tenon::onnx_format::appending {
namespace {

using namespace sdk;

enum Input : uint8_t { kCache, kRows, kKept, kLength };
enum Axis : uint8_t { kBatch, kHead, kToken, kFeature, kRank };

void append_rows_shape(ShapeContext& ctx) {
  const Shape cache = ctx.input(kCache);
  require(cache.rank() == kRank && ctx.input(kRows).rank() == kRank,
          "'cache' and 'rows' must have the axes (batch, heads, tokens, features)");
  const Shape rows = ctx.unify_input(kRows, cache.with_size(kToken, ctx.input(kRows)[kToken]),
                                     "'rows' must have the batch, heads and features of 'cache'");
  ctx.unify_input(kKept, {rows[kBatch]}, "'kept' must have one element for each of the batch");
  ctx.unify(ctx.input(kLength).count(), 1, "'length' must have one element");

  const Dim length = ctx.integers(kLength)[0];
  require(!surely_less(length, 0), "'length' cannot be negative");
  ctx.set_output(0, rows.with_size(kToken, length));
}

void append_rows_dtype(DTypeContext& ctx) { ctx.set_output(0, ctx.promote(kCache, kRows + 1)); }

/// Picks each row from the cache, the new rows and a row of zeros, laid end to end.
void append_rows_decomposition(DecomposeContext& ctx) {
  const Value cache = ctx.input(kCache);
  const Value rows = ctx.input(kRows);
  const Value zero_element = ctx.scalar(0, rows.dtype());
  if (surely_equal(ctx.output().shape().count(), 0)) {
    ctx.set_output(0, ctx.call("full", {ctx.sizes(ctx.output().shape()), zero_element}));
    return;
  }

  const Value cached = ctx.sizes({cache.shape()[kToken]});
  const Value zeros =
      ctx.call("full", {ctx.sizes(rows.shape().with_size(kToken, 1)), zero_element});
  const Value all = ctx.call("concat", {cache, rows, zeros}, {{"axis", int64_t{kToken}}});

  const Value zero = ctx.scalar(0, DType::int64);
  const Value length = ctx.call("reshape", {ctx.input(kLength)}, {{"shape", Ints()}});
  const Value places = ctx.call("arange", {zero, length, ctx.scalar(1, DType::int64)});
  const Value kept = ctx.call(
      "clip", {ctx.call("expand_dims", {ctx.input(kKept)}, {{"axes", {1}}}), zero, cached});
  const Value later =
      cached + ctx.call("minimum", {places - kept, ctx.sizes({rows.shape()[kToken]})});
  const Value sources = ctx.call("where", {ctx.call("less", {places, kept}), places, later});

  const Value indices = ctx.call("expand_dims", {sources}, {{"axes", {kHead, kFeature}}});
  ctx.set_output(0, ctx.call("take_along_axis", {all, indices}, {{"axis", int64_t{kToken}}}));
}

void append_rows_cpu(KernelContext& ctx) {
  const TensorView cache = ctx.input(kCache);
  const TensorView rows = ctx.input(kRows);
  const TensorView joined = ctx.output(0);
  const int64_t length = joined.size(kToken);
  const int64_t row_bytes = joined.size(kFeature) * element_bytes(joined.dtype());
  const auto start_of = [&](const TensorView& tensor, int64_t head) {
    return tensor.data<std::byte>() + (head * tensor.size(kToken) * row_bytes);
  };

  const auto join_heads = [&](int64_t begin, int64_t end) {
    for (int64_t head = begin; head < end; ++head) {
      const int64_t kept = std::clamp(ctx.input(kKept).item<int64_t>(head / joined.size(kHead)),
                                      int64_t{0}, std::min(cache.size(kToken), length));
      const int64_t added = std::min(rows.size(kToken), length - kept);

      std::byte* next =
          std::copy_n(start_of(cache, head), kept * row_bytes, start_of(joined, head));
      next = std::copy_n(start_of(rows, head), added * row_bytes, next);
      std::fill(next, start_of(joined, head + 1), std::byte{0});
    }
  };
  ctx.threads().parallel_for(joined.count(kBatch, kToken), grain_for(joined.count(kToken, kRank)),
                             join_heads);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.append_rows", append_rows_shape, append_rows_dtype)
      .doc(
          "Gives `length` tokens of each head: up to `kept` of a cache's, then the new ones, and "
          "then zeros.")
      .example("[[[[1.], [2.]]]], [[[[3.]]]], [1], 3", "[[[[1.], [3.], [0.]]]]")
      .input("cache", kFloats)
      .input("rows", kFloats)
      .input("kept", DType::int64)
      .contents_input("length", DType::int64)
      .output("joined")
      .decompose(append_rows_decomposition)
      .kernel("cpu", append_rows_cpu);
}

}  // namespace tenon::onnx_format::appending
