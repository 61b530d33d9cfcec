#include "cudnn/convolution.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "cublas/exit_watch.hpp"
#include "cudnn/operations.hpp"

namespace tenon::nn {

/// cuDNN's state on one GPU, which serves one thread at a time.
class CudnnHandle {
 public:
  explicit CudnnHandle(int index) : index_(index) { check_cudnn(cudnnCreate(&raw_)); }

  CudnnHandle(const CudnnHandle&) = delete;
  CudnnHandle& operator=(const CudnnHandle&) = delete;

  ~CudnnHandle() {
    if (!watch_.is_exiting()) {
      const cuda::CurrentDevice current(index_);
      cudnnDestroy(raw_);
    }
  }

  /// Gives what `work(handle)` does, with the handle on the GPU's stream.
  template <typename Work>
  auto use(const cuda::Gpu& gpu, const Work& work) {
    const std::scoped_lock lock(mutex_);
    check_cudnn(cudnnSetStream(raw_, gpu.stream()));
    return work(raw_);
  }

 private:
  int index_;
  cudnnHandle_t raw_ = nullptr;
  std::mutex mutex_;
  cuda::ExitWatch watch_;
};

namespace {

constexpr int64_t kMostSuggestions = 48;
constexpr size_t kMostFusedPlans = 8;
constexpr size_t kMostPlainPlans = 3;
constexpr int64_t kMostWorkspaceBytes = int64_t{512} << 20;

/// An engine of cuDNN, set up for one graph.
struct EnginePlan {
  Descriptor plan;
  int64_t engine;
  int64_t workspace_bytes;
};

/// Rules out the engines that lose precision, vary from run to run, or take seconds to compile.
bool is_acceptable(const Descriptor& engine, bool tensor_cores) {
  const auto is_inexact = [&](cudnnBackendNumericalNote_t note) {
    constexpr std::array kInexact = {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS,
                                     CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION,
                                     CUDNN_NUMERICAL_NOTE_FFT, CUDNN_NUMERICAL_NOTE_WINOGRAD,
                                     CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC};
    return std::ranges::count(kInexact, note) > 0 ||
           (note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !tensor_cores);
  };
  const auto numerics = engine.get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                                                                CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto behaviour = engine.get<cudnnBackendBehaviorNote_t>(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE,
                                                                CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
  return std::ranges::none_of(numerics, is_inexact) &&
         std::ranges::count(behaviour, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) == 0;
}

std::vector<Descriptor> suggested_configurations(const Descriptor& graph,
                                                 cudnnBackendHeurMode_t mode) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph).set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  if (!heuristic.try_finalize()) {
    return {};
  }
  return heuristic.get_parts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                             kMostSuggestions);
}

/// Up to `most` plans for a graph, the likeliest to be fastest first.
std::vector<EnginePlan> find_plans(cudnnHandle_t handle, std::span<const Descriptor> operations,
                                   bool tensor_cores, size_t most) {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  graph.set_all(CUDNN_ATTR_OPERATIONGRAPH_OPS, operations)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle)
      .finalize();

  std::vector<EnginePlan> plans;
  const auto consider = [&](const Descriptor& configuration) {
    const Descriptor engine =
        configuration.get_parts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR).at(0);
    Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored \
    "-Wdeprecated-declarations"  // Its successor is not in every cuDNN 9.
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handle);
#pragma GCC diagnostic pop
    plan.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    if (!is_acceptable(engine, tensor_cores) || !plan.try_finalize()) {
      return;
    }

    const int64_t bytes = plan.get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE).at(0);
    if (bytes <= kMostWorkspaceBytes) {
      plans.push_back({plan, engine.get<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX).at(0), bytes});
    }
  };

  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    if (!plans.empty()) {
      break;
    }
    for (const Descriptor& configuration : suggested_configurations(graph, mode)) {
      if (plans.size() < most) {
        consider(configuration);
      }
    }
  }
  return plans;
}

/// `epilogue` is what the plan's graph has of one.
cuda::Method method_of(std::shared_ptr<CudnnHandle> handle, const EnginePlan& found,
                       const cuda::Epilogue& epilogue) {
  const auto enqueue = [handle = std::move(handle), plan = found.plan, epilogue](
                           const cuda::Gpu& gpu, const cuda::Operands& operands) {
    constexpr std::array<int64_t, 5> kIds = {kLeftId, kRightId, kResultId, kBiasId, kResidualId};
    const std::array<const void*, kIds.size()> addresses = {
        operands.left, operands.right, operands.output, operands.bias,
        epilogue.residual ? operands.residual : operands.output};
    const size_t count = epilogue.bias ? kIds.size() : kIds.size() - 2;

    Descriptor memory(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    memory.set_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, std::span(kIds).first(count))
        .set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, std::span(addresses).first(count))
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, operands.workspace)
        .finalize();
    handle->use(gpu, [&](cudnnHandle_t raw) {
      check_cudnn(cudnnBackendExecute(raw, plan.raw(), memory.raw()));
    });
  };
  return {.name = sdk::to_text("cuDNN's engine ", found.engine, epilogue),
          .workspace_bytes = found.workspace_bytes,
          .alignment = cuda::kVectorBytes,
          .enqueue = enqueue};
}

}  // namespace

cuda::Methods Cudnn::methods(const sdk::PrepareContext& ctx, const ConvTask& task, bool many) {
  const std::optional<ConvTask> restated = restated_for_cudnn(task);
  if (!restated) {
    return {};
  }

  const cuda::Gpu gpu(ctx);
  const std::shared_ptr<CudnnHandle> handle = handle_for(gpu);
  const bool tensor_cores = task.dtype != sdk::DType::float32 || cuda::allows_tf32(ctx);
  const auto plans_for = [&](const auto& describe, size_t most) -> std::vector<EnginePlan> {
    try {
      return handle->use(gpu, [&](cudnnHandle_t raw) {
        return find_plans(raw, describe(*restated), tensor_cores, many ? most : 1);
      });
    } catch (const sdk::Failure& refusal) {
      // cuDNN has more limits than it documents, and there is a kernel that has none.
      ctx.log(sdk::LogLevel::info, refusal.what());
      return {};
    }
  };

  cuda::Methods found;
  if (is_fusable(task)) {
    for (const EnginePlan& plan : plans_for(fused_operations, kMostFusedPlans)) {
      found.push_back(method_of(handle, plan, task.epilogue));
    }
  }
  if (many || found.empty()) {
    const size_t most = found.empty() ? kMostFusedPlans : kMostPlainPlans;
    for (const EnginePlan& plan : plans_for(plain_operations, most)) {
      found.push_back(followed_by(method_of(handle, plan, {}), task.epilogue, task.layout()));
    }
  }
  return found;
}

std::shared_ptr<CudnnHandle> Cudnn::handle_for(const cuda::Gpu& gpu) {
  const int index = gpu.device().index;
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<CudnnHandle>& handle = handles_[index];
  if (!handle) {
    handle = std::make_shared<CudnnHandle>(index);
  }
  return handle;
}

}  // namespace tenon::nn
