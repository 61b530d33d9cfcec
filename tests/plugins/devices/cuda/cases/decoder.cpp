#include <cmath>

#include "cases/case.hpp"

namespace tenon::test {
namespace {

Tensor as(DType dtype, const Shape& shape, const std::vector<double>& elements) {
  return run_op("cast", {strict_runtime().tensor(std::span(elements), shape)}, {{"dtype", dtype}});
}

/// Below 1 in size, so that a result's rounding is that of its terms.
Tensor small(const Shape& shape, DType dtype, unsigned seed = 0) {
  return run_op("multiply", {sample(shape, dtype, seed), as(dtype, {}, {0.125})});
}

Tensor packed(const Shape& shape) {
  return run_op("multiply", {sample(shape, DType::uint8), as(DType::uint8, {}, {37})});
}

Cases attention_cases(DType dtype) {
  const Tensor none;
  const Tensor query = small({2, 3, 4, 10}, dtype);
  const Tensor key = small({2, 21, 2, 10}, dtype, 1);
  const Tensor value = small({2, 21, 2, 40}, dtype, 2);
  const Tensor mask = sample({2, 1, 3, 21}, dtype, 3);
  const Tensor visible = sample({4, 3, 21}, DType::boolean);
  const Tensor starts = as(DType::int64, {3}, {-4, 2, 9});
  const Tensor stops = as(DType::int64, {2, 1}, {9, 99});
  const Tensor one = small({1, 2, 1, 1}, dtype);
  const char* op = "masked_attention";

  return {{op, {query, key, value}},
          {op,
           {small({10, 4, 3, 2}, dtype), key, value, mask},
           {{"scale", 1.5}},
           Case::View::transposed},
          {op, {query, key, value, mask, none, none, starts, stops}},
          {op, {query, key, value, mask, none, none, none, stops, sample({3, 21}, dtype, 4)}},
          {op, {query, key, value, none, none, none, starts, stops}, {{"zero_masked_rows", true}}},
          {op, {query, key, value, mask, visible, as(dtype, {}, {-INFINITY})}},
          {op, {query, key, value, none, visible, small({21}, dtype)}, {{"zero_hidden", true}}},
          {op, {one, one, as(dtype, {1, 2, 1, 1}, {1, NAN}), as(dtype, {2}, {0, -INFINITY})}},
          {op, {query, small({2, 0, 2, 10}, dtype), small({2, 0, 2, 5}, dtype)}},
          {op,
           {small({1, 1, 3, 64}, dtype), small({1, 700, 1, 64}, dtype, 1),
            small({1, 700, 1, 64}, dtype, 2)}}};
}

Cases rotation_cases(DType dtype) {
  const auto turning = [dtype](const Shape& x, const Shape& table) {
    return Tensors{small(x, dtype), small(table, dtype, 1), small(table, dtype, 2)};
  };
  const char* op = "onnx.rotary_embedding";
  return {{op, turning({2, 3, 5, 8}, {1, 5, 4})},
          {op, turning({8, 5, 3, 2}, {2, 5, 2}), {{"rotated", 4}}, Case::View::transposed},
          {op,
           turning({2, 5, 40}, {2, 5, 3}),
           {{"heads", 3}, {"rotated", 6}, {"interleaved", true}},
           Case::View::misaligned}};
}

Cases block_cases(DType dtype) {
  const Tensor none;
  const Tensor x = small({11, 70}, dtype);
  const Tensor weight = packed({9, 3, 16});
  const Tensor scales = run_op("multiply", {small({9, 3}, dtype, 1), as(dtype, {}, {1.0 / 16})});
  const Tensor table = packed({7, 3, 5});
  const Tensor indices = as(DType::int64, {2, 2}, {2, -1, 70, 0});

  return {{"block_matmul", {small({1, 576}, dtype), packed({5, 18, 16}), small({5, 18}, dtype)}},
          {"block_matmul", {x, weight, scales, sample({9, 3}, DType::uint8), small({9}, dtype)}},
          {"block_matmul", {x, weight, scales, sample({9, 3}, dtype)}, {{"round_x", true}}},
          {"block_matmul", {x, weight, scales, none, none, sample({16}, dtype)}},
          {"block_matmul", {x, packed({9, 3, 7}), scales}, {{"bits", 2}, {"block_size", 27}}},
          {"block_matmul", {x, packed({9, 3, 24}), scales}, {{"bits", 8}, {"block_size", 24}}},
          {"block_take", {table, indices, small({7, 3, 3}, dtype)}, {{"block_size", 4}}},
          {"block_take",
           {table, indices, small({4, 3, 20}, dtype), sample({4, 3, 20}, DType::int8)},
           {{"axis", 1}, {"block_axis", 0}, {"block_size", 2}, {"bits", 2}, {"is_signed", true}}}};
}

}  // namespace

Cases decoder_cases(DType dtype) {
  if (!sdk::kFloats.contains(dtype)) {
    return {};
  }

  const Tensor row = small({1, 100}, dtype);
  const Tensor added = small({1, 45}, dtype, 2);
  Cases cases = {{"rms_norm", {sample({3, 576}, dtype), small({576}, dtype, 1)}},
                 {"rms_norm", {as(dtype, {3, 2}, {0, 0, 6e4, -6e4, 1, INFINITY})}},
                 {"matmul", {row, small({100, 1}, dtype, 1)}},
                 {"linear", {row, small({100, 45}, dtype, 1), small({45}, dtype), added}}};
  // The bias cancels all but the digit that a 16-bit product would have lost.
  cases.push_back({"linear",
                   {as(dtype, {2, 2}, {2048, 1, 2048, 1}), as(dtype, {2, 1}, {1, 1}),
                    as(dtype, {1}, {-2048})}});
  for (const Cases& more : {attention_cases(dtype), rotation_cases(dtype),
                            dtype == DType::float64 ? Cases() : block_cases(dtype)}) {
    cases.insert(cases.end(), more.begin(), more.end());
  }
  for (Case& call : cases) {
    call.rounds = true;
  }
  return cases;
}

}  // namespace tenon::test
