#include "cases.hpp"

namespace tenon::test {
namespace {

TEST(Reshape, WorksOutMinusOneAlsoForAnEmptyBatch) {
  expect_results({
      {"reshape", {counting({6}), list({-1, 2})}, counting({3, 2})},
      {"reshape", {counting({1, 1}), list({})}, scalar(0)},
      {"reshape", {counting({0, 3, 4}), list({0, -1})}, counting({0, 12})},
      {"reshape", {counting({0, 3, 4}), list({-1, 6})}, counting({0, 6})},
      {"reshape", {op("transpose", {counting({2, 2})}), list({4})}, floats({4}, {0, 2, 1, 3})},
  });
  expect_refusals({
      {"reshape", {counting({0, 3}), list({0, 0, -1})}, "ambiguous"},
      {"reshape", {counting({6}), list({-1, 4})}, "number of elements"},
      {"reshape", {counting({6}), list({-1, -1})}, "only one -1"},
      {"reshape", {counting({6}), list({5})}, "number of elements"},
  });
}

TEST(Axes, AreAddedRemovedAndReordered) {
  const Tensor x = counting({2, 1, 3});
  expect_results({
      {"expand_dims", {x, list({0, -1})}, counting({1, 2, 1, 3, 1})},
      {"squeeze", {x}, counting({2, 3})},
      {"squeeze", {x, list({})}, x},
      {"transpose", {x}, floats({3, 1, 2}, {0, 3, 1, 4, 2, 5})},
      {"transpose", {x}, floats({1, 3, 2}, {0, 3, 1, 4, 2, 5}), {{"axes", {1, -1, 0}}}},
      {"broadcast_to", {counting({2, 1}), list({1, 2, 2})}, floats({1, 2, 2}, {0, 0, 1, 1})},
      {"broadcast_to", {counting({1}), list({0})}, counting({0})},
      {"shape", {x}, list({1, 3}), {{"start", -2}}},
      {"shape", {scalar(1)}, list({})},
  });
  expect_refusals({
      {"squeeze", {x, list({0})}, "size 1"},
      {"expand_dims", {x, list({4})}, "axis 4"},
      {"transpose", {x}, "twice", {{"axes", {0, 0, 1}}}},
      {"broadcast_to", {x, list({2, 1, 1})}, "broadcast"},
      {"broadcast_to", {counting({3}), list({4})}, "broadcast"},
  });
}

TEST(Slice, ClampsAndStepsAsPythonDoes) {
  const Tensor x = counting({5});
  const auto range = [&](int64_t start, int64_t stop, int64_t step) {
    return Tensors{x, list({start}), list({stop}), list({0}), list({step})};
  };
  expect_results({
      {"slice", range(-100, 100, 2), floats({3}, {0, 2, 4})},
      {"slice", range(-2, INT64_MIN, -1), floats({4}, {3, 2, 1, 0})},
      {"slice", range(INT64_MAX, 0, -3), floats({2}, {4, 1})},
      {"slice", range(1, INT64_MAX, INT64_MAX), floats({1}, {1})},
      {"slice", range(4, INT64_MIN, INT64_MIN), floats({1}, {4})},
      {"slice", range(-100, -200, -1), counting({0})},
      {"slice", range(3, 1, 1), counting({0})},
      {"slice_update",
       {x, floats({2}, {8, 9}), list({-1}), list({0}), list({0}), list({-2})},
       floats({5}, {0, 1, 9, 3, 8})},
  });
  expect_refusals({{"slice", range(0, 5, 0), "step must not be 0"}});
}

TEST(Joining, PromotesAndTakesEmptyItems) {
  const Tensor x = counting({2, 2});
  expect_results({
      {"concat",
       {x, counting({2, 0}), ints({2, 1}, {8, 9})},
       floats({2, 3}, {0, 1, 8, 2, 3, 9}),
       {{"axis", -1}}},
      {"concat", {op("transpose", {x}), x}, floats({4, 2}, {0, 2, 1, 3, 0, 1, 2, 3})},
      {"stack", {x, x}, floats({2, 2, 2}, {0, 0, 1, 1, 2, 2, 3, 3}), {{"axis", -1}}},
      {"tile", {x, list({1, 2})}, floats({2, 4}, {0, 1, 0, 1, 2, 3, 2, 3})},
      {"tile", {x, list({2})}, floats({2, 4}, {0, 1, 0, 1, 2, 3, 2, 3})},
      {"tile", {x, list({2, 1, 1})}, floats({2, 2, 2}, {0, 1, 2, 3, 0, 1, 2, 3})},
      {"tile", {x, list({})}, x},
      {"tile", {scalar(7), list({1, 2})}, floats({1, 2}, {7, 7})},
      {"tile", {x, list({0, 3})}, counting({0, 6})},
  });
  expect_refusals({
      {"concat", {x, counting({1, 3})}, "may differ only on 'axis'"},
      {"stack", {x, counting({2})}, "rank"},
      {"split", {counting({5})}, "equal parts", {{"count", 2}}},
  });
}

TEST(Split, GivesEachPartItsOwnElements) {
  const Program parts = [](const Tensors& in) {
    return runtime().op("split")(in, {{"count", 3}, {"axis", 1}});
  };
  for (const Mode mode : kModes) {
    EXPECT_THAT(run_in(mode, parts, {counting({2, 3}), list({1, 0, 2})}),
                testing::ElementsAre(IsTensor(floats({2, 1}, {0, 3})), IsTensor(counting({2, 0})),
                                     IsTensor(floats({2, 2}, {1, 2, 4, 5}))));
  }
}

TEST(Pad, MakesBordersWiderThanTheAxis) {
  const Tensors wide = {counting({3}), list({4, 3})};
  expect_results({
      {"pad", wide, floats({10}, {0, 0, 0, 0, 0, 1, 2, 2, 2, 2}), {{"mode", "edge"}}},
      {"pad", wide, floats({10}, {0, 1, 2, 1, 0, 1, 2, 1, 0, 1}), {{"mode", "reflect"}}},
      {"pad", wide, floats({10}, {2, 0, 1, 2, 0, 1, 2, 0, 1, 2}), {{"mode", "wrap"}}},
      {"pad", {floats({1}, {7}), list({2, 0})}, floats({3}, {7, 7, 7}), {{"mode", "reflect"}}},
      {"pad", {counting({0, 1}), list({1, 0, 0, 1}), scalar(5)}, floats({1, 2}, {5, 5})},
  });
  expect_refusals({{"pad", {counting({0}), list({1, 0})}, "empty axis", {{"mode", "edge"}}}});
}

TEST(LayoutInference, FollowsSizesThroughAnExportersShapeArithmetic) {
  const Program heads = [](const Tensors& in) -> Tensors {
    const Tensor sizes = op("shape", in);
    const Tensor batch = op("expand_dims", {op("take", {sizes, integer(0)}), list({0})});
    const Tensor length = op("slice", {sizes, list({1}), list({2})});
    const Tensor split = op("reshape", {in[0], op("concat", {batch, length, list({-1, 32})})});
    return {op("transpose", {split}, {{"axes", {0, 2, 1, 3}}})};
  };
  EXPECT_EQ(symbolic_shape(heads, {{"N", "T", 384}}), "(N, 12, T, 32)");

  const Program there_and_back = [](const Tensors& in) -> Tensors {
    const Tensor doubled = op("pad", {op("concat", {in[0], in[0]}), list({0, 1, 0, 2})});
    return {op("split", {doubled}, {{"count", 2}})};
  };
  EXPECT_EQ(symbolic_shape(there_and_back, {{"N", 3}}), "(N, 6)");
  EXPECT_EQ(inferred_shape("stack", {{"N", "?"}, {"?", 3}}), PartialShape({2, "N", 3}));
}

TEST(LayoutRewrites, RemoveCopiesThatCancel) {
  const Program program = [](const Tensors& in) -> Tensors {
    const Tensor flat = op("reshape", {in[0], list({6, 4, 5})});
    const Tensor swapped = op("transpose", {flat}, {{"axes", {0, 2, 1}}});
    const Tensor restored = op("reshape", {swapped, list({2, 3, 5, 4})});
    return {op("exp", {op("transpose", {restored}, {{"axes", {0, 1, 3, 2}}})})};
  };
  expect_steps(program, {noise({2, 3, 4, 5})}, {"exp"});
}

}  // namespace
}  // namespace tenon::test
