// The stand-in's streams, events, kernels and graphs.

#include <algorithm>
#include <deque>
#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "stand_in/driver.hpp"

using namespace tenon::test;
using driver::answer;
using driver::Job;

// NOLINTBEGIN(bugprone-reserved-identifier): CUDA's handles point to these.

/// A chain of jobs. A node is a place in it, from 1 on.
struct CUgraph_st {
  std::vector<Job> jobs;
};

struct CUgraphExec_st : CUgraph_st {};

/// The end of the first `count` jobs of a stream.
struct CUevent_st {
  CUstream_st* stream = nullptr;
  size_t count = 0;

  void reach() const;
};

struct CUstream_st {
  [[nodiscard]] CUevent_st end() { return {.stream = this, .count = done + jobs.size()}; }

  int gpu;
  bool is_blocking;
  std::deque<Job> jobs = {};
  size_t done = 0;
  std::unique_ptr<CUgraph_st> capture = nullptr;
  bool is_global = false;  ///< Whether that capture forbids other threads to wait.
};

// NOLINTEND(bugprone-reserved-identifier)

void CUevent_st::reach() const {
  const auto lock = driver::lock();
  while (stream != nullptr && stream->done < count) {
    const Job job = std::move(stream->jobs.front());
    stream->jobs.pop_front();
    ++stream->done;
    job();
  }
}

namespace {

/// Each GPU's legacy default stream comes first. None ever ends, as events may outlive it.
std::deque<CUstream_st>& streams() {
  static auto* const all = [] {
    auto* made = new std::deque<CUstream_st>();
    for (int gpu = 0; gpu < StandIn::kGpus; ++gpu) {
      made->push_back({.gpu = gpu, .is_blocking = true});
    }
    return made;
  }();
  return *all;
}

CUstream_st& stream_of(cudaStream_t handle) {
  const int gpu = driver::needed_gpu();
  return handle == nullptr || handle == cudaStreamLegacy ? streams()[gpu] : *handle;
}

/// Empty if CUDA would refuse the launch.
Job kernel_job(const cudaKernelNodeParams& launch) {
  const dim3 blocks = launch.gridDim;
  const dim3 threads = launch.blockDim;
  const unsigned thread_count = threads.x * threads.y * threads.z;
  if (blocks.x == 0 || blocks.y == 0 || blocks.y > 65535 || blocks.z == 0 || blocks.z > 65535 ||
      thread_count == 0 || thread_count > 1024) {
    return nullptr;
  }

  const auto& kernel = *static_cast<const StandInKernel*>(launch.func);
  std::vector<std::string> arguments;
  arguments.reserve(kernel.parameter_sizes.size());
  for (const size_t bytes : kernel.parameter_sizes) {
    arguments.emplace_back(static_cast<const char*>(launch.kernelParams[arguments.size()]), bytes);
  }
  return [run = kernel.run, blocks, threads, arguments]() mutable {
    std::vector<void*> addresses(arguments.size());
    std::ranges::transform(arguments, addresses.begin(), [](auto& text) { return text.data(); });
    run(blocks, threads, addresses.data());
  };
}

constinit thread_local cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;

/// What stands between the angle brackets of a launch.
thread_local std::tuple<dim3, dim3, size_t, cudaStream_t> pending_launch;

}  // namespace

int driver::gpu_of(cudaStream_t stream) { return stream_of(stream).gpu; }

void driver::enqueue(cudaStream_t handle, Job job) {
  const auto held = lock();
  CUstream_st& stream = stream_of(handle);
  if (stream.capture != nullptr) {
    stream.capture->jobs.push_back(std::move(job));
    return;
  }

  // The legacy stream and each blocking one wait for each other.
  const CUstream_st* legacy = &streams()[stream.gpu];
  for (CUstream_st& other : streams()) {
    const bool blocks = stream.is_blocking && other.is_blocking && other.gpu == stream.gpu &&
                        (&stream == legacy) != (&other == legacy);
    if (blocks && !other.jobs.empty()) {
      stream.jobs.emplace_back([end = other.end()] { end.reach(); });
    }
  }
  stream.jobs.push_back(std::move(job));
}

void driver::finish_all() {
  const auto held = lock();
  for (CUstream_st& stream : streams()) {
    if (stream.gpu == needed_gpu()) {
      stream.end().reach();
    }
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): NVIDIA named them first.

cudaError_t cudaDeviceSynchronize() {
  const auto lock = driver::lock();
  ++stand_in().device_synchronizations;
  if (std::ranges::any_of(streams(), [](auto& stream) { return stream.capture != nullptr; })) {
    return cudaErrorStreamCaptureUnsupported;
  }
  driver::finish_all();
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  const auto lock = driver::lock();
  streams().push_back({.gpu = driver::needed_gpu(), .is_blocking = flags == cudaStreamDefault});
  return answer(stream, &streams().back());
}
cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* index) {
  return answer(index, driver::gpu_of(stream));
}
cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return cudaSuccess;
}
cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const auto lock = driver::lock();
  const auto forbids = [](const CUstream_st& other) { return other.capture && other.is_global; };
  if (capture_mode == cudaStreamCaptureModeGlobal && std::ranges::any_of(streams(), forbids)) {
    return cudaErrorStreamCaptureUnsupported;
  }

  CUevent_st end;
  cudaEventRecord(&end, stream);
  return cudaEventSynchronize(&end);
}
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  driver::enqueue(stream, [end = *event] { end.reach(); });
  return cudaSuccess;
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return cudaStreamSynchronize(stream); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  driver::needed_gpu();
  return answer(event, new CUevent_st());
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  const auto lock = driver::lock();
  driver::enqueue(stream, [] {});
  return answer(event, stream_of(stream).end());
}
cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  event->reach();
  return cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  return answer(milliseconds, 1.0F);
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  driver::needed_gpu();
  delete event;
  return cudaSuccess;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* image, cudaJitOption*, void**,
                                unsigned, cudaLibraryOption*, void**, unsigned) {
  return answer(library,
                reinterpret_cast<cudaLibrary_t>(new StandInKernel(kStandInModel.load(image))));
}
cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char*) {
  return answer(kernel, reinterpret_cast<cudaKernel_t>(library));
}
cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  driver::needed_gpu();
  delete reinterpret_cast<StandInKernel*>(library);
  return cudaSuccess;
}

cudaError_t cudaFuncGetParamInfo(const void* kernel, size_t index, size_t*, size_t* bytes) {
  const std::vector<size_t>& sizes = static_cast<const StandInKernel*>(kernel)->parameter_sizes;
  return index < sizes.size() ? answer(bytes, sizes[index]) : cudaErrorInvalidValue;
}

cudaError_t cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments,
                             size_t, cudaStream_t stream) {
  const auto lock = driver::lock();
  Job job = kernel_job({const_cast<void*>(kernel), blocks, threads, 0, arguments, nullptr});
  if (job == nullptr) {
    return cudaErrorInvalidConfiguration;
  }
  if (stream == nullptr || driver::gpu_of(stream) != driver::needed_gpu()) {
    return cudaErrorInvalidResourceHandle;
  }

  driver::enqueue(stream, std::move(job));
  ++stand_in().launches;
  return cudaGetDevice(&stand_in().gpu_of_last_launch);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};  // CUB reads them even after an error.
  if (!kStandInModel.has_libraries || driver::needed_gpu() == StandIn::kGpuWithoutNvccCode) {
    return cudaErrorNoKernelImageForDevice;
  }
  return answer(&attributes->ptxVersion, kStandInModel.architecture);
}
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int,
                                                                   size_t, unsigned) {
  return answer(blocks, 2);
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): nvcc's code calls
// these.
extern "C" {

unsigned __cudaPushCallConfiguration(dim3 blocks, dim3 threads, size_t bytes, cudaStream_t stream) {
  pending_launch = {blocks, threads, bytes, stream};
  return 0;
}
cudaError_t __cudaPopCallConfiguration(dim3* blocks, dim3* threads, size_t* bytes, void* stream) {
  std::tie(*blocks, *threads, *bytes, *static_cast<cudaStream_t*>(stream)) = pending_launch;
  return cudaSuccess;
}
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void*) {
  static StandInKernel idle{.parameter_sizes = {}, .run = [](dim3, dim3, void**) {}};
  return answer(kernel, reinterpret_cast<cudaKernel_t>(&idle));
}
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 blocks, dim3 threads, void** arguments,
                               size_t bytes, cudaStream_t stream) {
  ++stand_in().nvcc_launches;
  return stand_in().last_error =
             cudaLaunchKernel(kernel, blocks, threads, arguments, bytes, stream);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  const auto lock = driver::lock();
  ++stand_in().captures;
  stream->is_global = mode == cudaStreamCaptureModeGlobal;
  stream->capture = std::make_unique<CUgraph_st>();
  return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const auto lock = driver::lock();
  return answer(graph, stream->capture.release());
}

cudaError_t cudaGraphCreate(cudaGraph_t* graph, unsigned) {
  return answer(graph, new CUgraph_st());
}

/// A node that does not follow the last one may run at any time, so it goes to the front.
cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                                   const cudaGraphNode_t* after, size_t count,
                                   const cudaKernelNodeParams* launch) {
  Job job = kernel_job(*launch);
  if (job == nullptr) {
    return cudaErrorInvalidValue;
  }

  std::vector<Job>& jobs = graph->jobs;
  const bool follows = count == 1 && reinterpret_cast<size_t>(*after) == jobs.size();
  jobs.insert(follows ? jobs.end() : jobs.begin(), std::move(job));
  return answer(node, reinterpret_cast<cudaGraphNode_t>(jobs.size()));  // NOLINT(*-int-to-ptr)
}
cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const cudaKernelNodeParams* launch) {
  Job job = kernel_job(*launch);
  return job == nullptr || stand_in().refuses_graph_updates
             ? cudaErrorInvalidValue
             : answer(&executable->jobs.at(reinterpret_cast<size_t>(node) - 1), std::move(job));
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long) {
  ++stand_in().instantiations;
  return answer(executable, new CUgraphExec_st{*graph});
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}
cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  const auto lock = driver::lock();
  ++stand_in().replays;
  for (const Job& job : executable->jobs) {
    driver::enqueue(stream, job);
  }
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  driver::needed_gpu();
  delete executable;
  return cudaSuccess;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
