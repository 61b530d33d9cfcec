#include "examples/server/metered_allocator.hpp"
#include "probed.hpp"

namespace tenon::test {
namespace {

using testing::Lt;

constexpr int64_t kRows = 300;
constexpr int64_t kColumns = 520;
constexpr size_t kWeightBytes = kRows * kColumns * sizeof(float);

class Weights : public testing::Test {
 protected:
  /// A graph of `x` and a constant whose only copy in the metered runtime is the graph's.
  Graph graph_of(const std::function<Tensor(const Tensor&, const Tensor&)>& program) const {
    GraphBuilder builder(metered_);
    const Tensor x = builder.input("x", DType::float32);
    builder.output("y", program(x, builder.constant(weight_.to(metered_))));
    return builder.finish();
  }

  void expect_result(const Function& function, const Tensor& x, const Tensor& expected) const {
    EXPECT_THAT(function({{"x", x.to(metered_)}})[0].to(runtime()), IsTensor(expected, 1e-4));
  }

  Tensor weight_ = noise({kRows, kColumns});
  std::shared_ptr<server::MeteredAllocator> allocator_ =
      std::make_shared<server::MeteredAllocator>();
  Runtime metered_{{.allocator = allocator_}};
};

TEST_F(Weights, APackedWeightIsHeldOnceAndCanStillBeRead) {
  for (const bool is_transposed : {false, true}) {
    const auto product = [=](const Tensor& x, const Tensor& weight) {
      return ops::matmul(x, is_transposed ? ops::transpose(weight) : weight);
    };
    const Graph graph = graph_of(product);
    const Function function = metered_.compile(graph);
    for (const int64_t rows : {1, 2, 3}) {
      const Tensor x = noise({rows, is_transposed ? kColumns : kRows});
      expect_result(function, x, product(x, weight_));
      EXPECT_THAT(allocator_->bytes_in_use(), Lt(kWeightBytes * 5 / 4));
    }

    function.trim();
    EXPECT_THAT(graph.constant(1).to(runtime()), IsTensor(weight_));
    const Tensor x = noise({2, is_transposed ? kColumns : kRows});
    expect_result(metered_.compile(graph, {.mode = Mode::eager}), x, product(x, weight_));
  }
}

TEST_F(Weights, OneThatIsPackedInPartsIsHeldOnceIfTheyAreAllOfIt) {
  for (const int64_t second_stop : {kRows, kRows - 1}) {
    const auto products = [=](const Tensor& x, const Tensor& weight) {
      const auto total = [&](int64_t start, int64_t stop) {
        const Tensor rows =
            x.device().runtime().call("slice", {weight}, {{"starts", {start}}, {"stops", {stop}}});
        return ops::max(ops::matmul(x, ops::transpose(rows)));
      };
      return total(0, 128) * total(128, second_stop);
    };
    const Graph graph = graph_of(products);
    const Function function = metered_.compile(graph);
    const Tensor x = noise({2, kColumns});
    expect_result(function, x, products(x, weight_));
    EXPECT_EQ(allocator_->bytes_in_use() < kWeightBytes * 5 / 4, second_stop == kRows);

    function.trim();
    EXPECT_THAT(graph.constant(1).to(runtime()), IsTensor(weight_));
  }
}

TEST_F(Weights, OneOf16BitFloatsStaysSoAndCanStillBeRead) {
  for (const bool is_transposed : {false, true}) {
    weight_ = noise({kRows, kColumns}, 1, is_transposed ? DType::bfloat16 : DType::float16);
    const auto product = [=](const Tensor& x, const Tensor& weight) {
      return ops::matmul(x, is_transposed ? ops::transpose(weight) : weight);
    };
    const Graph graph = graph_of(product);
    const Function function = metered_.compile(graph);
    const Tensor x = noise({2, is_transposed ? kColumns : kRows});
    expect_result(function, x, product(x, weight_));
    EXPECT_THAT(allocator_->bytes_in_use(), Lt(kWeightBytes * 5 / 8));
    EXPECT_THAT(graph.constant(1).to(runtime()), IsTensor(weight_));
  }
}

TEST_F(Weights, AVocabularyThatIsAlsoTheEmbeddingIsHeldOnce) {
  const auto tied = [](const Tensor& x, const Tensor& table) {
    const Tensor first = ops::take(table, table.device().runtime().tensor(int64_t{0}));
    return ops::matmul(x + first, ops::transpose(table));
  };
  const Tensor table = noise({8203, 259});
  for (const DType dtype : {DType::float32, DType::float16}) {
    weight_ = ops::cast(table, dtype);
    const Function function = metered_.compile(graph_of(tied));
    for (const int64_t rows : {1, 3, 7}) {
      const Tensor x = noise({rows, 259}, 1);
      expect_result(function, x, tied(x, weight_));
    }
    EXPECT_THAT(allocator_->bytes_in_use(), Lt(weight_.count() * element_bytes(dtype) * 5 / 4));
  }
}

TEST_F(Weights, OneThatIsPackedMayAlsoBeReadAsItIs) {
  const auto both = [](const Tensor& x, const Tensor& weight) {
    return ops::matmul(x, weight) + weight;
  };
  const Tensor x = noise({1, kRows});
  expect_result(metered_.compile(graph_of(both)), x, both(x, weight_));
}

TEST_F(Weights, OneThatABranchCapturesIsHeldOnce) {
  const Tensor any = metered_.tensor(0.0F);
  const Graph branch =
      trace([](const Tensors& in) { return Tensors{ops::matmul(in[0], in[1])}; }, {any, any});
  const Function function = metered_.compile(graph_of([&](const Tensor& x, const Tensor& weight) {
    return metered_.call("if", {ops::greater(ops::sum(x), any), x, weight},
                         {{"then_branch", branch}, {"else_branch", branch}});
  }));

  const Tensor x = noise({2, kRows});
  expect_result(function, x, ops::matmul(x, weight_));
  expect_result(function, -x, ops::matmul(-x, weight_));
  EXPECT_THAT(allocator_->bytes_in_use(), Lt(kWeightBytes * 5 / 4));
}

TEST_F(Weights, OneThatALoopFoldsIsHeldOnceForAllItsSteps) {
  GraphBuilder body(metered_);
  body.input("step", DType::int64);
  body.output("goes_on", body.input("condition", DType::boolean));
  const Tensor state = body.input("state", DType::float32);
  const Tensor x = body.input("x", DType::float32);
  body.output("next", ops::matmul(x, -body.input("weight", DType::float32)) + state);

  const Function function =
      metered_.compile(graph_of([&](const Tensor& input, const Tensor& weight) {
        const Tensor first_state = ops::zeros(metered_, {1, kColumns});
        return metered_.call("loop",
                             {metered_.tensor(int64_t{2}), Tensor(), first_state, input, weight},
                             {{"body", body.finish()}, {"states", 1}});
      }));

  const Tensor input = noise({1, kRows});
  expect_result(function, input, ops::matmul(input, weight_) * -2);
  EXPECT_THAT(allocator_->bytes_in_use(), Lt(kWeightBytes * 5 / 2));
}

TEST_F(Weights, NoPlanKeepsASliceOfItsOwn) {
  const auto leading_rows = [](const Tensor& x, const Tensor& weight) {
    const Runtime owner = x.device().runtime();
    return ops::matmul(
        x, owner.call("slice", {weight, owner.tensor({int64_t{0}}, {1}), ops::shape(x)}));
  };
  for (const Mode mode : {Mode::compiled, Mode::eager}) {
    const Function function = metered_.compile(graph_of(leading_rows), {.mode = mode});
    for (int64_t rows = 1; rows <= kRows; rows += 3) {
      const Tensor x = noise({rows});
      expect_result(function, x, leading_rows(x, weight_));
    }

    // Eager calls leave their latest packed forms for the next.
    EXPECT_THAT(allocator_->bytes_in_use(), Lt(kWeightBytes * (mode == Mode::eager ? 8 : 3)));
    function.trim();
    EXPECT_THAT(allocator_->bytes_in_use(), Lt(kWeightBytes * 5 / 4));
  }
}

}  // namespace
}  // namespace tenon::test
