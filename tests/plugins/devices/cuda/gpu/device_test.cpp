#include <cuda_runtime_api.h>
#include <dlpack/dlpack.h>

#include <array>
#include <thread>

#include "on_gpu.hpp"

namespace tenon::test {
namespace {

using testing::ElementsAre;

class CudaOnGpu : public OnGpu {
 protected:
  static Tensors mixed_inputs(unsigned seed) {
    return {sample({70, 64}, DType::float32, seed), sample({300}, DType::int64, seed)};
  }

  static Function mixed_function(Mode mode = Mode::compiled) {
    return strict_runtime().compile(trace(mixed_program, mixed_inputs(0)),
                                    {.mode = mode, .device = gpu()});
  }

  static void expect_the_cpus_results(const Function& function, unsigned seed) {
    const Tensors inputs = mixed_inputs(seed);
    const Tensors expected = mixed_program(inputs);
    EXPECT_THAT(function.run(inputs), ElementsAre(IsTensor(expected[0]), IsTensor(expected[1])));
  }
};

TEST_F(CudaOnGpu, CopiesMoreThanItsStagingHoldsThereAndBack) {
  const Tensor x = sample({(5 << 20) + 1}, DType::int16);
  EXPECT_EQ(x.to(gpu()).clone().to_vector<int16_t>(), x.to_vector<int16_t>());
}

TEST_F(CudaOnGpu, ComputesOnTheLastGpuWithAResultOfTheFirst) {
  int count = 0;
  ASSERT_EQ(cudaGetDeviceCount(&count), cudaSuccess);
  const Device last = strict_runtime().device(sdk::to_text("cuda:", count - 1));

  const Tensor x = sample({1 << 20}, DType::int32);
  const Tensor there = run_op("negative", {x.to(gpu())}).to(last);
  EXPECT_THAT(run_op("negative", {there}), IsTensor(x));
}

TEST_F(CudaOnGpu, RunsAndReplaysAPlanOnNewInputsInEveryMode) {
  for (const Mode mode : {Mode::eager, Mode::graph, Mode::compiled}) {
    const Function function = mixed_function(mode);
    for (unsigned run = 0; run < 4; ++run) {
      expect_the_cpus_results(function, run);
    }
  }
}

TEST_F(CudaOnGpu, ReplaysASortAndAScanOfOneLongLane) {
  const Program ranks = [](const Tensors& x) {
    return Tensors{run_op("cumsum", {run_op("argsort", {run_op("cumsum", {run_op("abs", x)})},
                                            {{"descending", true}})})};
  };
  const Shape shape = {int64_t{1} << 20};
  const Function function =
      strict_runtime().compile(trace(ranks, {sample(shape, DType::int64)}), {.device = gpu()});
  for (unsigned run = 0; run < 4; ++run) {
    const Tensors inputs = {sample(shape, DType::int64, run)};
    EXPECT_THAT(function.run(inputs)[0], IsTensor(ranks(inputs)[0]));
  }
}

TEST_F(CudaOnGpu, BuildsOneGraphForAGrowingSessionByDefault) {
  std::vector<std::string> news;
  const Runtime own({.log = [&news](LogLevel, std::string_view text) {
    if (text.starts_with("a CUDA graph")) {
      news.emplace_back(text);
    }
  }});

  GraphBuilder builder(own);
  const Tensor x = builder.input("x", DType::int64, {1});
  const Tensor all = own.call("concat", {builder.input("past", DType::int64, {"T"}), x});
  builder.output("y", own.call("max", {own.call("cumsum", {own.call("square", {all})})}));
  builder.output("present", all);
  Session session =
      own.compile(builder.finish(), {.device = "cuda", .state = {{"past", "present"}}}).session();
  session.set_state({{"past", own.tensor<int64_t>({1, 2})}});

  for (int64_t n = 3; n < 30; ++n) {
    EXPECT_EQ(session({{"x", own.tensor<int64_t>({n})}})["y"].item<int64_t>(),
              n * (n + 1) * ((2 * n) + 1) / 6);
  }
  EXPECT_THAT(news, ElementsAre(testing::HasSubstr("is built")));
}

TEST_F(CudaOnGpu, ServesManyThreadsWithOneFunction) {
  const Function function = mixed_function();
  std::array<std::jthread, 4> threads;
  for (unsigned thread = 0; thread < threads.size(); ++thread) {
    threads[thread] = std::jthread([&function, thread] {
      for (unsigned run = 0; run < 10; ++run) {
        expect_the_cpus_results(function, (10 * thread) + run);
      }
    });
  }
}

TEST_F(CudaOnGpu, ReportsABadIndexAtTheNextSynchronizationAndStaysUsable) {
  const Tensor x = strict_runtime().tensor({1.0F, 2.0F, 3.0F}).to(gpu());
  const Tensor far = strict_runtime().tensor<int64_t>({0, INT64_MIN, 1});

  const Tensor taken = run_op("take", {x, strict_runtime().tensor({3})});
  EXPECT_THAT([] { gpu().synchronize(); }, Rejects("index 3 is out of range for size 3"));
  const Tensor added = run_op("scatter_add", {x, far, x});
  EXPECT_THAT([&] { static_cast<void>(added.to_doubles()); },
              Rejects("index -9223372036854775808 is out of range"));

  EXPECT_THAT(run_op("take", {x, strict_runtime().tensor({-1})}).to_vector<float>(),
              ElementsAre(3));
}

TEST_F(CudaOnGpu, ReportsABadIndexInAReplay) {
  const Function function = mixed_function();
  expect_the_cpus_results(function, 0);
  expect_the_cpus_results(function, 1);

  Tensors inputs = mixed_inputs(0);
  static_cast<int64_t*>(inputs[1].mutable_data())[7] = 70;
  EXPECT_THAT([&] { static_cast<void>(function.run(inputs)[0].to_doubles()); },
              Rejects("index 70 is out of range for size 70"));
  expect_the_cpus_results(function, 2);
}

TEST_F(CudaOnGpu, StaysUsableAfterRunningOutOfMemory) {
  EXPECT_THAT([] { static_cast<void>(Tensor::empty(gpu(), DType::uint8, {int64_t{1} << 42})); },
              Fails(ErrorCode::out_of_memory, "4398046511104 bytes"));
  EXPECT_EQ(run_op("negative", {strict_runtime().tensor(2.0F).to(gpu())}).item<float>(), -2);
}

TEST_F(CudaOnGpu, WorksOnAHostsStreamAndMemory) {
  std::array<float, 4> numbers = {1, 2, 3, 4};
  cudaStream_t stream = nullptr;
  void* memory = nullptr;
  ASSERT_EQ(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), cudaSuccess);
  ASSERT_EQ(cudaMalloc(&memory, sizeof(numbers)), cudaSuccess);

  {
    const Runtime own;
    const Device device = own.device("cuda", stream);
    EXPECT_EQ(device.stream(), stream);

    int64_t size = 4;
    DLManagedTensorVersioned lent{
        .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
        .manager_ctx = nullptr,
        .deleter = nullptr,
        .flags = 0,
        .dl_tensor = {memory, {kDLCUDA, 0}, 1, {kDLFloat, 32, 1}, &size, nullptr, 0}};
    const Tensor x = Tensor::from_dlpack(device, &lent);
    EXPECT_EQ(x.data(), memory);

    // Nothing but the stream orders the host's copies and the kernel between them.
    cudaMemcpyAsync(memory, numbers.data(), sizeof(numbers), cudaMemcpyDefault, stream);
    DLManagedTensorVersioned* squares = own.call("square", {x}).to_dlpack();
    cudaMemcpyAsync(numbers.data(), squares->dl_tensor.data, sizeof(numbers), cudaMemcpyDefault,
                    stream);
    ASSERT_EQ(cudaStreamSynchronize(stream), cudaSuccess);
    EXPECT_EQ(squares->dl_tensor.device.device_type, kDLCUDA);
    EXPECT_THAT(numbers, ElementsAre(1, 4, 9, 16));
    squares->deleter(squares);

    EXPECT_THAT(own.call("negative", {x.to(own.device("cuda"))}).to_vector<float>(),
                ElementsAre(-1, -2, -3, -4));
  }

  EXPECT_EQ(cudaFree(memory), cudaSuccess);
  EXPECT_EQ(cudaStreamDestroy(stream), cudaSuccess);
}

}  // namespace
}  // namespace tenon::test
