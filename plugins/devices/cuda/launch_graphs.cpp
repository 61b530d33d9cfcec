#include "launch_graphs.hpp"

#include <algorithm>
#include <utility>

namespace tenon::cuda {
namespace {

/// Fewer are launched as quickly one by one.
constexpr size_t kFewestNodes = 3;

/// A full cache starts again.
constexpr size_t kMostGraphs = 2048;

cudaKernelNodeParams node_of(const TenonCudaLaunch& launch) {
  return {.func = launch.kernel,
          .gridDim = {launch.blocks[0], launch.blocks[1], launch.blocks[2]},
          .blockDim = {launch.threads[0], launch.threads[1], launch.threads[2]},
          .sharedMemBytes = launch.shared_bytes,
          .kernelParams = const_cast<void**>(launch.arguments),
          .extra = nullptr};
}

std::string key_of(BatchPlace place, const std::vector<StoredLaunch>& launches) {
  std::string key(reinterpret_cast<const char*>(&place), sizeof(place));
  for (const StoredLaunch& launch : launches) {
    const auto kernel = reinterpret_cast<uintptr_t>(launch.kernel());
    key.append(reinterpret_cast<const char*>(&kernel), sizeof(kernel));
  }
  return key;
}

}  // namespace

void launch_now(const TenonCudaLaunch& launch) {
  const cudaKernelNodeParams node = node_of(launch);
  check(cudaLaunchKernel(node.func, node.gridDim, node.blockDim, node.kernelParams,
                         node.sharedMemBytes, static_cast<cudaStream_t>(launch.stream)),
        "launching a kernel");
}

StoredLaunch::StoredLaunch(const TenonCudaLaunch& launch, const ParameterSizes& sizes)
    : launch_(launch), sizes_(&sizes) {
  for (size_t index = 0; index < sizes.size(); ++index) {
    arguments_.append(static_cast<const char*>(launch.arguments[index]), sizes[index]);
  }
}

TenonCudaLaunch StoredLaunch::restored(std::vector<const void*>& addresses) const {
  addresses.clear();
  const char* next = arguments_.data();
  for (const size_t bytes : *sizes_) {
    addresses.push_back(std::exchange(next, next + bytes));
  }

  TenonCudaLaunch launch = launch_;
  launch.arguments = addresses.data();
  return launch;
}

bool StoredLaunch::operator==(const StoredLaunch& other) const {
  return kernel() == other.kernel() && launch_.shared_bytes == other.launch_.shared_bytes &&
         std::ranges::equal(launch_.blocks, other.launch_.blocks) &&
         std::ranges::equal(launch_.threads, other.launch_.threads) &&
         arguments_ == other.arguments_;
}

void LaunchGraphs::enqueue(BatchPlace place, std::vector<StoredLaunch> launches) {
  if (launches.size() >= kFewestNodes && try_graph(place, launches)) {
    return;
  }

  std::vector<const void*> addresses;
  for (const StoredLaunch& launch : launches) {
    launch_now(launch.restored(addresses));
  }
}

std::vector<std::string> LaunchGraphs::take_news() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(news_, {});
}

bool LaunchGraphs::try_graph(BatchPlace place, std::vector<StoredLaunch>& launches) {
  std::string key = key_of(place, launches);
  const std::scoped_lock lock(mutex_);
  if (graphs_.size() >= kMostGraphs) {
    graphs_.clear();
  }

  // Building takes longer than launching, so it waits until the kernels have come a second time.
  const auto [entry, is_new] = graphs_.try_emplace(std::move(key));
  Graph& graph = entry->second;
  if (is_new || graph.is_refused) {
    return false;
  }

  const bool is_built = graph.executable != nullptr;
  if (!(is_built ? graph.update(launches) : graph.build(launches))) {
    news_.push_back(
        sdk::to_text("a CUDA graph is refused: ", cudaGetErrorString(cudaGetLastError())));
    graph = Graph();
    graph.is_refused = true;
    return false;
  }
  if (!is_built) {
    news_.push_back(sdk::to_text("a CUDA graph is built of ", launches.size(), " kernels"));
  }
  graph.launches = std::move(launches);
  check(cudaGraphLaunch(graph.executable.get(), stream_), "launching a graph");
  return true;
}

bool LaunchGraphs::Graph::build(const std::vector<StoredLaunch>& wanted) {
  cudaGraph_t made = nullptr;
  if (cudaGraphCreate(&made, 0) != cudaSuccess) {
    return false;
  }
  graph.reset(made);

  std::vector<const void*> addresses;
  for (const StoredLaunch& launch : wanted) {
    const cudaKernelNodeParams parameters = node_of(launch.restored(addresses));
    const cudaGraphNode_t* last = nodes.empty() ? nullptr : &nodes.back();
    cudaGraphNode_t node = nullptr;
    if (cudaGraphAddKernelNode(&node, made, last, nodes.empty() ? 0 : 1, &parameters) !=
        cudaSuccess) {
      return false;
    }
    nodes.push_back(node);
  }

  cudaGraphExec_t instance = nullptr;
  if (cudaGraphInstantiate(&instance, made) != cudaSuccess) {
    return false;
  }
  executable.reset(instance);
  return true;
}

// Launches of the executable that are already enqueued keep the parameters that they had.
bool LaunchGraphs::Graph::update(const std::vector<StoredLaunch>& wanted) {
  std::vector<const void*> addresses;
  for (size_t index = 0; index < wanted.size(); ++index) {
    if (wanted[index] == launches[index]) {
      continue;
    }

    const cudaKernelNodeParams parameters = node_of(wanted[index].restored(addresses));
    if (cudaGraphExecKernelNodeSetParams(executable.get(), nodes[index], &parameters) !=
        cudaSuccess) {
      return false;
    }
  }
  return true;
}

}  // namespace tenon::cuda
