#include "cases.hpp"

namespace tenon::test {
namespace {

/// The product of two matrices by its definition, in double precision.
Tensor defined_product(const Tensor& a, const Tensor& b) {
  const Numbers left = a.to_doubles();
  const Numbers right = b.to_doubles();
  const int64_t rows = a.shape()[0];
  const int64_t depth = a.shape()[1];
  const int64_t columns = b.shape()[1];

  Numbers sums(rows * columns);
  for (int64_t place = 0; place < rows * columns; ++place) {
    const double* row = left.data() + (place / columns * depth);
    const double* column = right.data() + (place % columns);
    for (int64_t step = 0; step < depth; ++step) {
      sums[place] += row[step] * column[step * columns];
    }
  }
  return floats({rows, columns}, sums);
}

Tensor column_major(const Tensor& matrix) {
  return op("transpose", {op("transpose", {matrix}).dense()});
}

TEST(Matmul, TakesVectorsAndBroadcastsBatches) {
  for (const DType dtype : {DType::float32, DType::float64, DType::float16, DType::int16}) {
    const auto of = [&](const Shape& shape) { return counting(shape, dtype); };
    expect_results({
        {"matmul", {of({3}), of({3})}, tensor(dtype, {}, {5})},
        {"matmul", {of({2, 3}), of({3})}, tensor(dtype, {2}, {5, 14})},
        {"matmul", {of({2}), of({2, 2, 2})}, tensor(dtype, {2, 2}, {2, 3, 6, 7})},
        {"matmul", {of({2, 1, 1, 2}), of({2, 2, 1})}, tensor(dtype, {2, 2, 1, 1}, {1, 3, 3, 13})},
        {"matmul", {of({2, 0}), of({0, 2})}, tensor(dtype, {2, 2}, {0, 0, 0, 0})},
    });
  }
  expect_refusals({
      {"matmul", {counting({2, 3}), counting({2, 3})}, "as many columns as"},
      {"matmul", {scalar(1), counting({1})}, "is a scalar"},
  });
  EXPECT_EQ(inferred_shape("matmul", {{"N", 1, "T", 4}, {8, 4, "S"}}),
            PartialShape({"N", 8, "T", "S"}));
}

TEST(Matmul, CrossesEveryEdgeOfItsTilesPanelsAndBlocks) {
  for (const Shape& sizes : {Shape{1, 5, 100},
                             {7, 33, 16},
                             {16, 64, 70},
                             {13, 1100, 35},
                             {310, 20, 33},
                             {50, 3, 600},
                             {150, 1024, 17}}) {
    const Tensor a = noise({sizes[0], sizes[1]}, 1);
    const Tensor b = noise({sizes[1], sizes[2]}, 2);
    const Tensor expected = defined_product(a, b);
    expect_results(
        {{"matmul", {a, b}, expected}, {"matmul", {column_major(a), column_major(b)}, expected}},
        3e-5);
  }
}

TEST(Matmul, AddsUpWideAndDeepMatricesOfOtherDTypes) {
  const Tensor a = op("round", {op("multiply", {noise({2, 70}, 1), scalar(9)})});
  const Tensor b = op("round", {op("multiply", {noise({70, 1030}, 2), scalar(9)})});
  for (const DType dtype : {DType::float64, DType::int32}) {
    const auto converted = [=](const Tensor& x) { return op("cast", {x}, {{"dtype", dtype}}); };
    EXPECT_THAT(op("matmul", {converted(a), converted(b)}),
                IsTensor(converted(defined_product(a, b))));
  }
}

TEST(Linear, AddsTheBiasBeforeTheActivationAndTheResidualAfter) {
  const Tensor bias = floats({2}, {1, -10});
  expect_results({
      {"linear",
       {counting({1, 2}), counting({2, 2}), bias, floats({1, 2}, {-5, -6})},
       floats({1, 2}, {-2, -6}),
       {{"activation", "relu"}}},
      {"linear", {counting({1, 0}), counting({0, 2}), bias}, floats({1, 2}, {1, -10})},
  });
}

TEST(LinearRewrites, TakeInBiasActivationAndResidual) {
  for (const int64_t depth : {20, 530}) {
    const Tensor weight = op("multiply", {noise({depth, 37}, 1), scalar(0.1F)});
    for (const char* activation : {"relu", "gelu"}) {
      const Program layer = [&](const Tensors& in) -> Tensors {
        const Tensor biased = op("add", {noise({37}, 2), op("matmul", {in[0], weight})});
        return {op("add", {in[1], op(activation, {biased})})};
      };
      expect_steps(layer, {noise({2, 9, depth}, 3), noise({2, 9, 37}, 4)}, {"linear"});
    }
  }
}

TEST(LinearRewrites, LeaveWhatComesInAnotherOrderOrIsUsedTwice) {
  const auto product = [](const Tensors& in) { return op("matmul", {in[0], noise({4, 5})}); };
  const Program late_bias = [&](const Tensors& in) -> Tensors {
    return {op("add", {op("relu", {product(in)}), noise({5})})};
  };
  expect_steps(late_bias, {noise({3, 4})}, {"linear", "add"});

  const Program shared = [&](const Tensors& in) -> Tensors {
    const Tensor y = product(in);
    return {y, op("relu", {y})};
  };
  expect_steps(shared, {noise({3, 4})}, {"linear", "relu"});
}

}  // namespace
}  // namespace tenon::test
