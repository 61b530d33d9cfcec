// Each sequence of a padded batch has its new rows behind its own last one. Where none is padded,
// that is just where `concat` has put them, and so a session can keep its cache in place.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tenon/plugin.hpp>

#include "foreign/heads.hpp"

namespace tenon::onnx_format::heads::settling {
namespace {

enum Input : uint8_t { kJoined, kCached, kKept, kLength };

void settle_rows_shape(ShapeContext& ctx) {
  const Shape joined = ctx.input(kJoined);
  require(joined.rank() == kRank, "'joined' must have the axes (batch, heads, tokens, features)");
  ctx.unify_input(kKept, {joined[kBatch]}, "'kept' must have one element for each of the batch");
  for (const int input : {kCached, kLength}) {
    ctx.unify(ctx.input(input).count(), 1, "'cached' and 'length' must have one element each");
  }

  const Dim cached = ctx.integers(kCached)[0];
  const Dim length = ctx.integers(kLength)[0];
  require(!surely_less(cached, 0) && !surely_less(joined[kToken], cached),
          "'cached' must count some of the tokens");
  require(!surely_less(length, 0), "'length' cannot be negative");
  ctx.set_output(0, joined.with_size(kToken, length));
}

void settle_rows_view(ViewContext& ctx) {
  const TensorView joined = ctx.input(kJoined);
  const auto cached = ctx.input(kCached).item<int64_t>();
  const bool are_all_kept = std::ranges::all_of(ctx.input(kKept).elements<int64_t>(),
                                                [cached](int64_t kept) { return kept >= cached; });
  if (are_all_kept && ctx.output(0).size(kToken) <= joined.size(kToken)) {
    ctx.set_view(0, joined.strides());
  }
}

/// Picks each row from the joined ones and a row of zeros behind them.
void settle_rows_decomposition(DecomposeContext& ctx) {
  const Value joined = ctx.input(kJoined);
  const Value padded = ctx.call("pad", {joined}, {{"widths", {0, 0, 0, 0, 0, 0, 1, 0}}});
  const Value tokens = ctx.call("shape", {joined}, {{"start", -2}, {"stop", -1}});
  const auto as_number = [&](int input) {
    return ctx.call("reshape", {ctx.input(input)}, {{"shape", Ints()}});
  };

  const Value cached = as_number(kCached);
  const Value places = numbers_below(ctx, as_number(kLength));
  const Value kept =
      ctx.call("clip", {with_axes(ctx.input(kKept), {1}), ctx.scalar(0, DType::int64), cached});
  const Value later = ctx.call("minimum", {places - kept + cached, tokens});
  const Value sources = ctx.call("where", {ctx.call("less", {places, kept}), places, later});
  ctx.set_output(0, ctx.call("take_along_axis", {padded, with_axes(sources, {kHead, kFeature})},
                             {{"axis", int64_t{kToken}}}));
}

void settle_rows_cpu(KernelContext& ctx) {
  const TensorView joined = ctx.input(kJoined);
  const TensorView settled = ctx.output(0);
  const auto cached = ctx.input(kCached).item<int64_t>();
  const int64_t length = settled.size(kToken);
  const int64_t row_bytes = settled.size(kFeature) * element_bytes(settled.dtype());

  const auto settle_heads = [&](int64_t begin, int64_t end) {
    for (int64_t head = begin; head < end; ++head) {
      const int64_t kept = std::clamp(ctx.input(kKept).item<int64_t>(head / settled.size(kHead)),
                                      int64_t{0}, std::min(cached, length));
      const int64_t added = std::min(joined.size(kToken) - cached, length - kept);
      const std::byte* from = joined.data() + (head * joined.size(kToken) * row_bytes);
      std::byte* to = settled.data() + (head * length * row_bytes);

      std::byte* next = std::copy_n(from, kept * row_bytes, to);
      next = std::copy_n(from + (cached * row_bytes), added * row_bytes, next);
      std::fill(next, to + (length * row_bytes), std::byte{0});
    }
  };
  ctx.threads().parallel_for(settled.count(kBatch, kToken), grain_for(settled.count(kToken, kRank)),
                             settle_heads);
}

}  // namespace

TENON_REGISTER(plugin) {
  plugin.op("onnx.settle_rows", settle_rows_shape, same_dtype)
      .doc(
          "Gives `length` tokens of each head: up to `kept` of the first `cached`, then those "
          "after them, and then zeros.")
      .example("[[[[1.], [2.], [3.]]]], 2, [1], 3", "[[[[1.], [3.], [0.]]]]")
      .input("joined", kFloats)
      .contents_input("cached", DType::int64)
      .contents_input("kept", DType::int64)
      .contents_input("length", DType::int64)
      .output("settled")
      .view(settle_rows_view)
      .decompose(settle_rows_decomposition)
      .kernel("cpu", settle_rows_cpu);
}

}  // namespace tenon::onnx_format::heads::settling
