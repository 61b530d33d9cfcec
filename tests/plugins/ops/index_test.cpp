#include "cases.hpp"

namespace tenon::test {
namespace {

TEST(Indexing, PicksAsNumPyDoes) {
  const Tensor x = counting({2, 3});
  expect_results({
      {"take", {x, integer(-1)}, floats({3}, {3, 4, 5})},
      {"take", {x, ints({2, 1}, {2, -3})}, floats({2, 2, 1}, {2, 0, 5, 3}), {{"axis", 1}}},
      {"take", {op("transpose", {x}), list({2, 2})}, floats({2, 2}, {2, 5, 2, 5})},
      {"take", {counting({0, 3}), list({})}, counting({0, 3})},
      {"take_along_axis", {x, ints({2, 2}, {2, 0, 1, -1})}, floats({2, 2}, {2, 0, 4, 5})},
      {"take_along_axis", {x, ints({1, 1}, {1})}, floats({2, 1}, {1, 4})},
      {"gather_nd", {x, ints({2, 2}, {1, 0, 0, -1})}, floats({2}, {3, 2})},
      {"gather_nd", {x, ints({2, 1}, {2, 0})}, floats({2}, {2, 3}), {{"batch_axes", 1}}},
      {"scatter_add",
       {x, list({2, -1}), floats({2, 2}, {10, 20, 30, 40})},
       floats({2, 3}, {0, 1, 32, 3, 4, 75}),
       {{"axis", 1}}},
  });
}

TEST(Indexing, RejectsAnIndexOutOfRange) {
  const Tensor x = counting({2, 3});
  for (const int64_t index : {int64_t{3}, int64_t{-4}, INT64_MAX, INT64_MIN}) {
    expect_refusals({
        {"take", {x, list({0, index})}, "out of range", {{"axis", 1}}},
        {"take_along_axis", {x, ints({2, 1}, {0, index})}, "out of range"},
        {"gather_nd", {x, list({0, index})}, "out of range"},
        {"scatter_add", {x, list({index}), counting({1, 3})}, "out of range"},
    });
  }
  expect_refusals({{"take", {counting({0, 3}), list({0})}, "an empty axis cannot be indexed"}});
}

TEST(Nonzero, HasASizeThatTheDataDecides) {
  expect_results({
      {"nonzero", {floats({2, 2}, {-0.0, kNaN, 3, 0})}, ints({2, 2}, {0, 1, 1, 0})},
      {"nonzero", {floats({2}, {0, 0})}, ints({1, 0}, {})},
  });

  const Program picked_twice = [](const Tensors& in) -> Tensors {
    const Tensor picked = op("take", {in[0], op("squeeze", {op("nonzero", in), list({0})})});
    return {op("add", {picked, picked})};
  };
  for (const Mode mode : kModes) {
    EXPECT_THAT(run_in(mode, picked_twice, {floats({4}, {0, 5, 0, 7})})[0],
                IsTensor(floats({2}, {10, 14})));
  }
}

TEST(IndexInference, PutsTheIndicesSizesInPlaceOfTheAxis) {
  const Program embed = [](const Tensors& in) -> Tensors {
    return {op("take", {in[0], op("cast", {in[1]}, {{"dtype", DType::int64}})})};
  };
  EXPECT_EQ(symbolic_shape(embed, {{100, 8}, {"N", "T"}}), "(N, T, 8)");
}

}  // namespace
}  // namespace tenon::test
