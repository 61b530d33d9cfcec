#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "support/modes.hpp"

namespace tenon::test {
namespace {

using Sizes = std::vector<int64_t>;

/// A view with its own strides into seeded small whole numbers.
struct StridedSample {
  StridedSample(DType dtype, const Shape& shape, const Sizes& strides) {
    int64_t origin = 0;
    int64_t span = 1;
    std::vector<int64_t> offsets = {0};
    for (int64_t axis = 0; axis < shape.rank(); ++axis) {
      const int64_t reach = strides[axis] * (shape[axis] - 1);
      origin -= std::min<int64_t>(reach, 0);
      span += std::abs(reach);

      std::vector<int64_t> finer;
      for (const int64_t offset : offsets) {
        for (int64_t index = 0; index < shape[axis]; ++index) {
          finer.push_back(offset + (index * strides[axis]));
        }
      }
      offsets = std::move(finer);
    }

    std::minstd_rand generator(span);
    std::vector<double> stored(span);
    std::ranges::generate(stored, [&] { return generator() % 100; });
    const Tensor storage = tensor(dtype, span, stored);
    auto* first = static_cast<std::byte*>(storage.mutable_data()) + (origin * element_bytes(dtype));
    view = Tensor::over(runtime(), dtype, shape, first, strides, [storage] {});
    for (const int64_t offset : offsets) {
      elements.push_back(stored[origin + offset]);
    }
  }

  Tensor view;
  std::vector<double> elements;  ///< In row-major order.
};

/// The strides of a dense tensor whose axes lie in memory in this order, the outermost first.
Sizes strides_in_order(const Shape& shape, const Sizes& order) {
  Sizes strides(order.size());
  int64_t stride = 1;
  for (size_t place = order.size(); place-- > 0;) {
    strides[order[place]] = stride;
    stride *= shape[order[place]];
  }
  return strides;
}

void expect_dense_copy(DType dtype, const Shape& shape, const Sizes& strides) {
  const StridedSample sample(dtype, shape, strides);
  const Tensor dense = sample.view.dense();
  EXPECT_TRUE(dense.is_dense());
  EXPECT_TRUE(dense.to_doubles() == sample.elements)
      << name_of(dtype) << shape << testing::PrintToString(strides);
}

TEST(CpuDevice, IsTheDefaultAndHasTheThreadsAskedFor) {
  const Device device = Runtime({.threads = 3});
  EXPECT_EQ(device.name(), "cpu");
  EXPECT_TRUE(device.has_host_memory());
  EXPECT_EQ(device.thread_count(), 3);
}

TEST(CpuDevice, RejectsAnOptionThatIsNoNumber) {
  EXPECT_THAT([] { Device(Runtime({.plugin_options = {{"cpu.cache_bytes", "lots"}}})); },
              Rejects("option 'cpu.cache_bytes' must be a whole number"));
}

TEST(CpuDevice, GoesOnAfterRunningOutOfMemory) {
  EXPECT_THAT([] { return Tensor::empty(runtime(), DType::uint8, int64_t{1} << 60); },
              Fails(ErrorCode::out_of_memory, "out of memory"));
  const Tensor large = counting({300000});
  EXPECT_THAT(large.clone(), IsTensor(large));
}

TEST(CpuDenseCopy, TransposesMatricesOfEveryElementSize) {
  for (const DType dtype : {DType::uint8, DType::float16, DType::float32, DType::int64}) {
    for (const Shape& shape : {Shape{3, 5}, {16, 16}, {17, 35}, {3, 2100}, {2100, 3}, {259, 141}}) {
      expect_dense_copy(dtype, shape, {1, shape[0]});
    }
  }
}

TEST(CpuDenseCopy, TakesEveryPermutationOfFourAxes) {
  const Shape shape{3, 18, 5, 67};
  Sizes order = {0, 1, 2, 3};
  do {
    expect_dense_copy(DType::float32, shape, strides_in_order(shape, order));
  } while (std::ranges::next_permutation(order).found);
}

TEST(CpuDenseCopy, TakesGapsRepeatsAndReversals) {
  for (const Sizes& strides : {Sizes{0, 0, 0},
                               {1, 0, 0},
                               {0, 1, 0},
                               {0, 0, 1},
                               {-700, -35, -1},
                               {2, 10, 200},
                               {1500, 70, 2},
                               {1, -1, 5},
                               {800, 1, -20}}) {
    expect_dense_copy(DType::int16, {5, 20, 35}, strides);
  }
}

/// Results this large are written past the caches. No row of theirs starts on a cache line.
TEST(CpuStreaming, TransposesAndComputesTensorsLargerThanTheCaches) {
  constexpr int64_t kRows = 2051;
  constexpr int64_t kColumns = 2053;
  const Tensor x = counting({kColumns, kRows}, DType::int64);
  const Tensor view =
      Tensor::over(runtime(), DType::int64, {kRows, kColumns}, x.mutable_data(), Sizes{1, kRows});
  const Program cube = [](const Tensors& in) -> Tensors {
    return {runtime().call("multiply", {runtime().call("square", in), in[0]})};
  };
  const Tensor cubed = run_in(Mode::compiled, cube, {view.dense()})[0];

  const auto* elements = static_cast<const uint64_t*>(cubed.data());
  int64_t wrong = 0;
  for (uint64_t place = 0; place < kRows * kColumns; ++place) {
    const uint64_t source = (place % kColumns * kRows) + (place / kColumns);
    wrong += elements[place] != source * source * source ? 1 : 0;
  }
  EXPECT_EQ(wrong, 0);
}

TEST_EVERY_MODE(CpuFusion);

/// Checks `x * y + z` on three views of one shape.
void expect_multiply_add(Mode mode, DType dtype, const Shape& shape,
                         const std::vector<Sizes>& strides) {
  const StridedSample x(dtype, shape, strides[0]);
  const StridedSample y(dtype, shape, strides[1]);
  const StridedSample z(dtype, shape, strides[2]);
  std::vector<double> expected(shape.count());
  for (size_t index = 0; index < expected.size(); ++index) {
    expected[index] = (x.elements[index] * y.elements[index]) + z.elements[index];
  }

  const Program program = [](const Tensors& in) -> Tensors {
    return {runtime().call("add", {runtime().call("multiply", {in[0], in[1]}), in[2]})};
  };
  EXPECT_TRUE(run_in(mode, program, {x.view, y.view, z.view})[0].to_doubles() == expected)
      << name_of(dtype) << shape << testing::PrintToString(strides);
}

TEST_P(CpuFusion, BroadcastsRowsColumnsAndScalarsAtAnyRowLength) {
  for (const int64_t length : {1, 3, 64, 385, 1024, 1025, 5000}) {
    const Shape shape{(20000 / length) + 1, length};
    expect_multiply_add(GetParam(), DType::float32, shape, {{length, 1}, {0, 1}, {1, 0}});
    expect_multiply_add(GetParam(), DType::int16, shape, {{0, 0}, {1, shape[0]}, {length + 2, 1}});
  }
}

TEST_P(CpuFusion, TakesRandomStridesOverManyShortAxes) {
  for (int round = 0; round < 30; ++round) {
    std::mt19937 generator(round);
    Sizes sizes(1 + (round % 6));
    std::ranges::generate(sizes, [&] { return 1 + (generator() % 7); });
    std::vector<Sizes> strides(3, sizes);
    for (Sizes& own : strides) {
      std::ranges::generate(own, [&] { return static_cast<int64_t>(generator() % 6) - 2; });
    }
    expect_multiply_add(GetParam(), DType::float64, sizes, strides);
  }
}

TEST_P(CpuFusion, MixesElementSizesInOneChain) {
  const Program program = [](const Tensors& in) -> Tensors {
    const Tensor narrow = runtime().call("cast", {in[0]}, {{"dtype", DType::uint8}});
    const Tensor wide = runtime().call("cast", {narrow}, {{"dtype", DType::float64}});
    const Tensor is_small = runtime().call("less", {wide, in[1]});
    return {runtime().call("where", {is_small, wide, runtime().call("negative", {wide})})};
  };

  std::vector<double> expected(5000);
  for (int index = 0; index < 5000; ++index) {
    expected[index] = index % 256 < 100 ? index % 256 : -(index % 256);
  }
  EXPECT_THAT(run(program, {counting({5000}, DType::int32), runtime().tensor(100.0)})[0],
              IsTensor(tensor(DType::float64, {5000}, expected)));
}

TEST_P(CpuFusion, KeepsManyValuesAliveAtOnce) {
  // The sum of (x + k) for k from 0 to 13, with every term made before the first is used.
  const Program program = [](const Tensors& in) -> Tensors {
    Tensors terms;
    for (size_t index = 1; index < in.size(); ++index) {
      terms.push_back(runtime().call("add", {in[0], in[index]}));
    }
    return {std::accumulate(
        terms.rbegin() + 1, terms.rend(), terms.back(),
        [](const Tensor& sum, const Tensor& term) { return runtime().call("add", {term, sum}); })};
  };

  Tensors inputs = {counting({3001}, DType::float64)};
  for (int term = 0; term < 14; ++term) {
    inputs.push_back(runtime().tensor(static_cast<double>(term)));
  }
  std::vector<double> expected(3001);
  for (int index = 0; index < 3001; ++index) {
    expected[index] = (14 * index) + 91;
  }
  EXPECT_THAT(run(program, inputs)[0], IsTensor(tensor(DType::float64, {3001}, expected)));
}

}  // namespace
}  // namespace tenon::test
