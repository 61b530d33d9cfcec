#include <cmath>
#include <vector>

#include "sliding.hpp"

namespace tenon::test {
namespace {

const std::vector<Sliding> kPoolCases = {
    {{11}, {3}, {2}, {2, 1}, {2}}, {{9, 10}, {3, 3}, {2, 2}, {1, 1, 1, 1}},
    {{8, 7}, {2, 2}, {2, 2}},      {{4, 5, 6}, {2, 3, 2}, {1, 2, 1}, {1, 0, 0, 0, 2, 1}, {2, 1, 2}},
    {{3, 4, 3, 4}, {2, 2, 1, 3}},  {{0, 4}, {3, 3}, {}, {1, 1, 1, 1}},
};

/// Both pools of seeded noise, and their gradients for a seeded upstream.
struct PoolReference {
  PoolReference(const Sliding& sliding, int64_t batch, int64_t channels)
      : attributes(sliding.attributes({{"kernel", sliding.kernel}})),
        x(noise(batch_shape(batch, channels, sliding.input), 1)),
        upstream(noise(batch_shape(batch, channels, sliding.output()), 2)) {
    const std::vector<double> xs = x.to_doubles();
    const std::vector<double> upstreams = upstream.to_doubles();
    std::vector<std::vector<int64_t>> windows(upstreams.size());
    const std::vector<Link> links = sliding.links();
    for (int64_t plane = 0; plane < batch * channels; ++plane) {
      for (const Link& link : links) {
        windows[(plane * upstream.count() / (batch * channels)) + link.output].push_back(
            (plane * x.count() / (batch * channels)) + link.input);
      }
    }

    std::vector<int64_t> winners;
    std::vector<double> greatest;
    std::vector<double> means(windows.size());
    std::vector<double> to_winners(xs.size());
    std::vector<double> to_all(xs.size());
    for (size_t index = 0; index < windows.size(); ++index) {
      int64_t winner = windows[index].at(0);
      for (const int64_t place : windows[index]) {
        winner = xs[place] > xs[winner] ? place : winner;
        means[index] += xs[place] / static_cast<double>(windows[index].size());
        to_all[place] += upstreams[index] / static_cast<double>(windows[index].size());
      }
      winners.push_back(winner);
      greatest.push_back(xs[winner]);
      to_winners[winner] += upstreams[index];
    }

    indices = ints(upstream.shape(), winners);
    maxima = floats(upstream.shape(), greatest);
    averages = floats(upstream.shape(), means);
    max_gradient = floats(x.shape(), to_winners);
    average_gradient = floats(x.shape(), to_all);
  }

  Attributes attributes;
  Tensor x;
  Tensor upstream;
  Tensor indices;
  Tensor maxima;
  Tensor averages;
  Tensor max_gradient;
  Tensor average_gradient;
};

TEST_EVERY_MODE(Pool);

TEST_P(Pool, MatchesItsDefinitionInBothLayouts) {
  for (const Sliding& sliding : kPoolCases) {
    for (const auto& [batch, last] : {std::pair{2, false}, {2, true}, {0, false}}) {
      const PoolReference in(sliding, batch, 11);
      SCOPED_TRACE(testing::Message() << in.x.shape() << (last ? ", channels last" : ""));
      const auto laid = [&](const Tensor& tensor) { return last ? channels_last(tensor) : tensor; };
      const Attributes attributes = with(in.attributes, {{"channels_last", last}});
      const Tensors pair = {laid(in.upstream), laid(in.x)};

      EXPECT_THAT(call("max_pool", {laid(in.x)}, attributes), IsTensor(laid(in.maxima)));
      EXPECT_THAT(call("average_pool", {laid(in.x)}, attributes),
                  IsTensor(laid(in.averages), 1e-6));
      EXPECT_THAT(call("max_pool_gradient", pair, attributes),
                  IsTensor(laid(in.max_gradient), 1e-6));
      EXPECT_THAT(call("average_pool_gradient", pair, attributes),
                  IsTensor(laid(in.average_gradient), 1e-6));
    }
  }
}

TEST_P(Pool, GivesThePositionsOfTheMaxima) {
  for (const Sliding& sliding : kPoolCases) {
    const PoolReference in(sliding, 2, 3);
    EXPECT_THAT(call_all("max_pool", {in.x}, in.attributes, 2)[1], IsTensor(in.indices));
  }
}

TEST_P(Pool, KeepsANanInALongRow) {
  constexpr int64_t kWidth = 37;
  std::vector<double> rows(2 * kWidth, 1);
  std::vector<double> maxima(kWidth, 1);
  rows[3] = rows[kWidth + 20] = rows.back() = maxima[3] = maxima[20] = maxima.back() = NAN;
  EXPECT_THAT(call("max_pool", {floats({1, 1, 2, kWidth}, rows)}, {{"kernel", {2, 1}}}),
              IsTensor(floats({1, 1, 1, kWidth}, maxima)));
}

TEST_P(Pool, PicksTheFirstOfEqualsAndAnyNan) {
  const Tensor x = floats({1, 1, 8}, {2, 2, 1, NAN, NAN, 5, -INFINITY, -INFINITY});
  const Tensors results =
      call_all("max_pool", {x}, {{"kernel", {2}}, {"strides", {2}}, {"pads", {0, 2}}}, 2);
  EXPECT_THAT(results[0], IsTensor(floats({1, 1, 5}, {2, NAN, NAN, -INFINITY, -INFINITY})));
  EXPECT_THAT(results[1], IsTensor(ints({1, 1, 5}, {0, 3, 4, 6, -1})));
}

TEST_P(Pool, TakesEveryNumericDtype) {
  for (const DType dtype : {DType::int8, DType::uint8, DType::int64, DType::float16}) {
    EXPECT_THAT(call("max_pool", {tensor(dtype, {1, 1, 3}, {0, 7, 3})},
                     {{"kernel", {2}}, {"padding", "same_lower"}}),
                IsTensor(tensor(dtype, {1, 1, 3}, {0, 7, 7})));
  }
}

TEST_P(Pool, CeilModeAddsAWindowUnlessItStartsInThePadding) {
  const Tensor x = floats({1, 1, 5}, {1, 2, 3, 4, 6});
  const Attributes pairs = {{"kernel", {2}}, {"strides", {2}}, {"ceil_mode", true}};
  EXPECT_THAT(call("max_pool", {x}, pairs), IsTensor(floats({1, 1, 3}, {2, 4, 6})));
  EXPECT_THAT(call("max_pool", {x}, with(pairs, {{"pads", {1, 1}}})),
              IsTensor(floats({1, 1, 3}, {1, 3, 6})));
}

TEST_P(Pool, CountsThePaddingButNoOverhang) {
  const Attributes attributes = {{"kernel", {3}},
                                 {"strides", {3}},
                                 {"pads", {1, 1}},
                                 {"ceil_mode", true},
                                 {"count_padding", true}};
  EXPECT_THAT(call("average_pool", {floats({1, 1, 6}, {1, 2, 3, 4, 5, 6})}, attributes),
              IsTensor(floats({1, 1, 3}, {1, 4, 3})));
}

TEST_P(Pool, NamesWhatIsWrongWithACall) {
  const auto pool = [](const Attributes& attributes) {
    return [=] { call("max_pool", {noise({1, 2, 4})}, attributes); };
  };
  EXPECT_THAT(pool({{"kernel", {2, 2}}}), Rejects("each size of 'kernel'"));
  EXPECT_THAT(pool({{"kernel", {5}}}), Rejects("does not fit"));
  EXPECT_THAT(pool({{"kernel", {2}}, {"pads", {-1, 0}}}), Rejects("pads"));
}

}  // namespace
}  // namespace tenon::test
