#include "cublas/method.hpp"

#include <algorithm>
#include <limits>
#include <type_traits>
#include <utility>

namespace tenon::cuda {
namespace {

/// Below this many multiplications every method takes about as long as a launch.
constexpr double kLeastTimedWork = 1 << 20;

/// Above this many the libraries' first guess is good, and trials are slow.
constexpr double kMostTimedWork = 1e11;

/// A full cache starts again. Prepared kernels keep their methods.
constexpr size_t kMostCachedMethods = 4096;

constexpr const char* kTiming = "timing a method";

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, cudaError_t (*)(Handle)>;

/// Takes over the handle that `create(&handle, arguments...)` makes.
template <typename Handle, typename Create, typename... Arguments>
Owned<Handle> own(cudaError_t (*destroy)(Handle), const Create& create, Arguments... arguments) {
  Handle handle = nullptr;
  check(create(&handle, arguments...), kTiming);
  return {handle, destroy};
}

/// Times methods on a stream and memory of its own. They reach the GPU as they will in a plan: as
/// CUDA graphs if streams may be captured, and otherwise one by one, at the host's pace.
class Trial {
 public:
  Trial(const sdk::Context& ctx, const TenonCudaDevice& device, const Problem& problem,
        int64_t workspace_bytes)
      : stream_(own(cudaStreamDestroy, cudaStreamCreateWithFlags, cudaStreamNonBlocking)),
        start_(own(cudaEventDestroy, cudaEventCreateWithFlags, cudaEventDefault)),
        stop_(own(cudaEventDestroy, cudaEventCreateWithFlags, cudaEventDefault)),
        gpu_(device, ctx, stream_.get()),
        captures_(allows_capture(ctx)),
        repeats_(static_cast<int>(std::clamp(kWorkPerSample / problem.multiplications, 2.0, 8.0))) {
    operands_.left = allocate(problem.left_bytes);
    operands_.right = allocate(problem.right_bytes);
    operands_.bias = operands_.residual = allocate(problem.output_bytes);
    operands_.output = allocate(problem.output_bytes);
    operands_.workspace = allocate(workspace_bytes + 1);
  }

  /// The time of one run.
  [[nodiscard]] double microseconds(const Method& method) const {
    // A first run loads the kernels.
    method.enqueue(gpu_, operands_);
    Owned<cudaGraphExec_t> replay(nullptr, cudaGraphExecDestroy);
    if (captures_) {
      replay = own(cudaGraphExecDestroy, cudaGraphInstantiateWithFlags, record(method).get(), 0);
    }
    const auto enqueue = [&] {
      replay ? check(cudaGraphLaunch(replay.get(), gpu_.stream()), kTiming) : repeat(method);
    };

    float least = std::numeric_limits<float>::infinity();
    for (int sample = 0; sample < kSamples; ++sample) {
      // The round before the first event keeps the GPU busy while the host enqueues the rest.
      enqueue();
      check(cudaEventRecord(start_.get(), gpu_.stream()), kTiming);
      enqueue();
      check(cudaEventRecord(stop_.get(), gpu_.stream()), kTiming);
      check(cudaEventSynchronize(stop_.get()), kTiming);

      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), kTiming);
      least = std::min(least, milliseconds);
    }
    return 1e3 * least / repeats_;
  }

 private:
  static constexpr double kWorkPerSample = 1e10;
  static constexpr int kSamples = 3;

  /// This byte, repeated, is a small positive number in every floating-point dtype.
  static constexpr int kFiller = 0x2C;

  void* allocate(int64_t bytes) {
    void* memory = nullptr;
    check(cudaMallocAsync(&memory, bytes, stream_.get()), kTiming);
    blocks_.emplace_back(memory,
                         [stream = stream_.get()](void* block) { cudaFreeAsync(block, stream); });
    check(cudaMemsetAsync(memory, kFiller, bytes, stream_.get()), kTiming);
    return memory;
  }

  void repeat(const Method& method) const {
    for (int run = 0; run < repeats_; ++run) {
      method.enqueue(gpu_, operands_);
    }
  }

  [[nodiscard]] Owned<cudaGraph_t> record(const Method& method) const {
    const auto end = [this](cudaGraph_t* graph) {
      return cudaStreamEndCapture(gpu_.stream(), graph);
    };

    gpu_.device().enter_capture();
    const auto leave = [](const TenonCudaDevice* device) { device->leave_capture(); };
    const std::unique_ptr<const TenonCudaDevice, decltype(leave)> guard(&gpu_.device(), leave);
    check(cudaStreamBeginCapture(gpu_.stream(), cudaStreamCaptureModeRelaxed), kTiming);
    try {
      repeat(method);
    } catch (...) {
      own(cudaGraphDestroy, end);
      throw;
    }
    return own(cudaGraphDestroy, end);
  }

  Owned<cudaStream_t> stream_;
  Owned<cudaEvent_t> start_;
  Owned<cudaEvent_t> stop_;
  Gpu gpu_;
  bool captures_;
  int repeats_;
  std::vector<std::shared_ptr<void>> blocks_;
  Operands operands_;
};

/// The place of the fastest method. One that fails is passed over.
size_t time_methods(const sdk::PrepareContext& ctx, const Gpu& gpu, const Problem& problem,
                    const Methods& methods) {
  const int64_t workspace_bytes =
      std::ranges::max_element(methods, {}, &Method::workspace_bytes)->workspace_bytes;
  const Trial trial(ctx, gpu.device(), problem, workspace_bytes);

  std::vector<double> times;
  for (const Method& method : methods) {
    std::string outcome;
    times.push_back(std::numeric_limits<double>::infinity());
    try {
      times.back() = trial.microseconds(method);
      outcome = sdk::to_text(static_cast<int64_t>(times.back() * 1e3), " ns");
    } catch (const sdk::Failure& failure) {
      outcome = failure.what();
    }
    ctx.log(sdk::LogLevel::debug, sdk::to_text("  ", method.name, ": ", outcome));
  }
  return std::ranges::min_element(times) - times.begin();
}

/// Like `time_methods`, but takes the first if there is no memory for a trial.
size_t fastest(const sdk::PrepareContext& ctx, const Gpu& gpu, const Problem& problem,
               const Methods& methods) {
  try {
    const bool has_trial = methods.size() > 1 && has_memory_pools(gpu.device().index);
    return has_trial ? time_methods(ctx, gpu, problem, methods) : 0;
  } catch (const sdk::Failure& failure) {
    if (failure.status() != TENON_OUT_OF_MEMORY) {
      throw;
    }
    return 0;
  }
}

}  // namespace

std::byte* aligned_workspace(std::byte* memory) {
  return memory + (-reinterpret_cast<uintptr_t>(memory) % kWorkspaceAlignment);
}

bool Method::accepts(const Operands& operands) const {
  return is_aligned(operands.left, alignment) && is_aligned(operands.right, alignment) &&
         is_aligned(operands.bias, alignment) && is_aligned(operands.residual, alignment) &&
         is_aligned(operands.output, alignment);
}

bool allows_tf32(const sdk::Context& ctx) { return switch_option(ctx, "cuda.tf32", false); }

std::shared_ptr<const Method> MethodCache::choose(const sdk::PrepareContext& ctx,
                                                  const Problem& problem, const Search& search) {
  const Gpu gpu(ctx);
  const bool timed = ctx.is_planned() && switch_option(ctx, "cuda.tune", true) &&
                     problem.multiplications >= kLeastTimedWork &&
                     problem.multiplications <= kMostTimedWork;
  std::string key =
      sdk::to_text(problem.description, timed ? ", timed" : "", " on GPU ", gpu.device().index);
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = methods_.find(key); found != methods_.end()) {
      return found->second;
    }
  }

  std::shared_ptr<const Method> chosen;
  if (Methods methods = search(timed); !methods.empty()) {
    const size_t place = timed ? fastest(ctx, gpu, problem, methods) : 0;
    chosen = std::make_shared<const Method>(std::move(methods[place]));
  }
  ctx.log(sdk::LogLevel::debug, key + ": " + (chosen ? chosen->name : "no library method"));

  const std::scoped_lock lock(mutex_);
  if (methods_.size() >= kMostCachedMethods) {
    methods_.clear();
  }
  return methods_.try_emplace(std::move(key), std::move(chosen)).first->second;
}

}  // namespace tenon::cuda
