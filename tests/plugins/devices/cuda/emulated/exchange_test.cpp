// Tenon beside another library. The stand-in's streams put off all that nothing waits for.

#include <dlpack/dlpack.h>
#include <tenon/host.h>

#include <array>
#include <cstring>
#include <tenon/dlpack.hpp>
#include <thread>

#include "cases/case.hpp"
#include "stand_in/stand_in.hpp"

namespace tenon::test {
namespace {

using testing::Each;
using testing::ElementsAre;

/// Another library, with four bytes on the GPU and a stream that keeps order with no other.
class CudaExchange : public testing::Test {
 protected:
  static constexpr int64_t kCount = 4;
  using Bytes = std::array<int8_t, kCount>;

  CudaExchange() {
    cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking);
    cudaMalloc(&memory_, kCount);
    std::memset(memory_, 0, kCount);
  }

  ~CudaExchange() override { cudaFree(memory_); }

  /// Its deleter puts the memory to another use at once.
  DLManagedTensorVersioned* lend() {
    lent_ = {.version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
             .manager_ctx = nullptr,
             .deleter = [](auto* self) { std::memset(self->dl_tensor.data, 99, kCount); },
             .flags = 0,
             .dl_tensor = {memory_, {kDLCUDA, 0}, 1, {kDLInt, 8, 1}, &count_, nullptr, 0}};
    return &lent_;
  }

  static Bytes bytes_at(const void* memory) { return *static_cast<const Bytes*>(memory); }

  Tensor negated(const Tensor& x) { return runtime_.call("negative", {x}); }
  Tensor counted(const Device& device) { return runtime_.tensor<int8_t>({1, 2, 3, 4}).to(device); }

  Tensor faulty() { return runtime_.call("take", {counted(gpu_), runtime_.tensor({7})}); }

  /// What a consumer reads on a stream, if it ends its loan at once and Tenon reuses the memory.
  Bytes read_late(const Device& device, PeerStream peer, cudaStream_t stream) {
    DLManagedTensorVersioned* loan = export_dlpack(counted(device), peer);
    const void* address = loan->dl_tensor.data;
    cudaMemcpyAsync(memory_, address, kCount, cudaMemcpyDefault, stream);
    loan->deleter(loan);

    const Tensor next = runtime_.tensor<int8_t>({9, 9, 9, 9}).to(device);
    EXPECT_EQ(next.data(), address);
    device.synchronize();
    cudaStreamSynchronize(stream);
    return bytes_at(memory_);
  }

  cudaStream_t stream_ = nullptr;
  void* memory_ = nullptr;
  int64_t count_ = kCount;
  DLManagedTensorVersioned lent_{};  // NOLINT(bugprone-invalid-enum-default-initialization)
  Runtime runtime_{{.threads = 1}};
  Device gpu_ = runtime_.device("cuda");
};

TEST_F(CudaExchange, ReadsATensorOnlyOnceItsProducerHasWrittenIt) {
  cudaMemsetAsync(memory_, 5, kCount, stream_);
  EXPECT_THAT(negated(Tensor::from_dlpack(runtime_, lend())).to_vector<int8_t>(), Each(-5));
}

TEST_F(CudaExchange, WaitsForNoOtherStreamIfTheOrderIsArranged) {
  cudaMemsetAsync(memory_, 5, kCount, stream_);
  const Tensor x = import_dlpack(runtime_, lend(), PeerStream::arranged);
  EXPECT_THAT(x.to_vector<int8_t>(), Each(0));
}

TEST_F(CudaExchange, KeepsOrderWithAHostsStreamZeroBothWays) {
  const int64_t before = stand_in().device_synchronizations;
  const Tensor x = Tensor::over(runtime_.device("cuda", nullptr), DType::int8, {kCount}, memory_);
  cudaMemsetAsync(memory_, 5, kCount, nullptr);
  const Tensor y = negated(x);

  Bytes result{};
  cudaMemcpyAsync(result.data(), y.data(), kCount, cudaMemcpyDefault, nullptr);
  EXPECT_THAT(result, Each(-5));
  EXPECT_EQ(stand_in().device_synchronizations, before);
}

TEST_F(CudaExchange, CallsADeleterOnlyWhenItsOwnWorkIsDone) {
  std::memset(memory_, 5, kCount);
  const Tensor y = negated(Tensor::from_dlpack(runtime_, lend()));
  EXPECT_THAT(bytes_at(memory_), Each(99));
  EXPECT_THAT(y.to_vector<int8_t>(), Each(-5));
}

TEST_F(CudaExchange, WaitsBeforeADeleterWhileTheHostCapturesAStream) {
  std::memset(memory_, 5, kCount);
  Tensor x = Tensor::from_dlpack(runtime_, lend());
  const Tensor y = negated(x);

  cudaGraph_t graph = nullptr;
  cudaStreamBeginCapture(stream_, cudaStreamCaptureModeGlobal);
  x = {};
  cudaStreamEndCapture(stream_, &graph);
  cudaGraphDestroy(graph);
  EXPECT_THAT(y.to_vector<int8_t>(), Each(-5));
}

TEST_F(CudaExchange, LendsOnlyElementsThatAreMade) {
  DLManagedTensorVersioned* loan = negated(counted(gpu_)).to_dlpack();
  EXPECT_THAT(bytes_at(loan->dl_tensor.data), ElementsAre(-1, -2, -3, -4));
  loan->deleter(loan);
}

TEST_F(CudaExchange, ReusesLentMemoryOnlyBehindTheConsumersWork) {
  EXPECT_THAT(read_late(gpu_, PeerStream::unknown, stream_), ElementsAre(1, 2, 3, 4));
}

TEST_F(CudaExchange, NeedsNoDeviceWideWaitForAConsumerOnAKnownStream) {
  const int64_t before = stand_in().device_synchronizations;
  const Device hosts = runtime_.device("cuda", stream_);
  EXPECT_THAT(read_late(gpu_, PeerStream::standard, nullptr), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(read_late(hosts, PeerStream::standard, nullptr), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(read_late(hosts, PeerStream::unknown, stream_), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(stand_in().device_synchronizations, before);
}

TEST_F(CudaExchange, ReportsAKernelsErrorInsteadOfLendingItsResult) {
  EXPECT_THAT([&] { static_cast<void>(faulty().to_dlpack()); }, Rejects("index 7 is out of range"));
}

TEST_F(CudaExchange, KeepsAKernelsErrorThroughTheWaitForADeleter) {
  const Tensor taken =
      runtime_.call("take", {Tensor::from_dlpack(runtime_, lend()), runtime_.tensor({7})});
  EXPECT_THAT([&] { static_cast<void>(taken.to_doubles()); }, Rejects("index 7 is out of range"));
  EXPECT_NO_THROW(gpu_.synchronize());
}

TEST_F(CudaExchange, IsAsSafeFromC) {
  TenonRuntime* runtime = nullptr;
  TenonArray* x = nullptr;
  TenonArray* y = nullptr;
  DLManagedTensorVersioned* loan = nullptr;
  ASSERT_EQ(tenon_runtime_create(nullptr, &runtime), nullptr);

  cudaMemsetAsync(memory_, 5, kCount, stream_);
  ASSERT_EQ(tenon_array_from_dlpack(runtime, lend(), &x), nullptr);
  ASSERT_EQ(tenon_call(runtime, "negative", &x, 1, nullptr, 0, &y, 1, nullptr), nullptr);
  ASSERT_EQ(tenon_array_to_dlpack(y, &loan), nullptr);
  EXPECT_THAT(bytes_at(loan->dl_tensor.data), Each(-5));

  loan->deleter(loan);
  for (void* handle : std::array<void*, 3>{x, y, runtime}) {
    tenon_release(handle);
  }
}

TEST(CudaContexts, OpeningOneGpuMakesNoneOnAnother) {
  stand_in().has_context = {};
  std::jthread([] {
    const Runtime runtime({.plugin_options = {{"cuda.capture", "true"}}});
    const Tensor x = runtime.tensor<int8_t>({1, 2}).to(runtime.device("cuda:1"));
    DLManagedTensorVersioned* loan = runtime.call("negative", {x}).to_dlpack();
    loan->deleter(loan);
  }).join();
  EXPECT_THAT(stand_in().has_context, ElementsAre(false, true, false));
}

TEST(CudaContexts, LeaveTheHostsGpuCurrent) {
  std::jthread([] {
    cudaSetDevice(2);
    run_op("negative", {sample({4}, DType::int8).to(strict_runtime().device("cuda:1"))});
    EXPECT_EQ(current_gpu(), 2);
  }).join();
}

TEST(CudaMemory, ServesAGpuWithoutPools) {
  const Device gpu = strict_runtime().device(sdk::to_text("cuda:", StandIn::kGpuWithoutNvccCode));
  const Tensor x = sample({100}, DType::int8);
  const Tensor y = run_op("negative", {run_op("negative", {x.to(gpu)})});
  strict_runtime().trim();
  EXPECT_THAT(y, IsTensor(x));
}

}  // namespace
}  // namespace tenon::test
