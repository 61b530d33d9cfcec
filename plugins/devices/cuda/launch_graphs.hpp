#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "cuda/interface.h"
#include "handles.hpp"

namespace tenon::cuda {

void launch_now(const TenonCudaLaunch& launch);

/// In bytes.
using ParameterSizes = std::vector<size_t>;

/// A launch with its own copy of the arguments.
class StoredLaunch {
 public:
  /// `sizes` must outlive it.
  StoredLaunch(const TenonCudaLaunch& launch, const ParameterSizes& sizes);

  [[nodiscard]] void* kernel() const { return launch_.kernel; }

  /// The result points into `addresses`, and they into this.
  [[nodiscard]] TenonCudaLaunch restored(std::vector<const void*>& addresses) const;

  bool operator==(const StoredLaunch& other) const;

 private:
  TenonCudaLaunch launch_;
  const ParameterSizes* sizes_;
  std::string arguments_;
};

/// Where in a plan some launches come: the step that opened their batch, and which piece of it.
struct BatchPlace {
  int64_t step;
  int64_t piece;
};

/// CUDA graphs for the rows of kernels that recur. They are built node by node, as a capture would
/// disturb the host's other threads. Only the nodes whose grids or arguments have changed are set
/// anew, so one graph serves a decoder at every length, wherever its tensors lie.
class LaunchGraphs {
 public:
  explicit LaunchGraphs(cudaStream_t stream) : stream_(stream) {}

  /// Does what launching them in turn would.
  void enqueue(BatchPlace place, std::vector<StoredLaunch> launches);

  /// For the log: the graphs that were built or refused since the last call.
  std::vector<std::string> take_news();

 private:
  struct Graph {
    bool build(const std::vector<StoredLaunch>& wanted);
    bool update(const std::vector<StoredLaunch>& wanted);

    Owned<cudaGraph_t, cudaGraphDestroy> graph;
    Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable;
    std::vector<cudaGraphNode_t> nodes;

    /// What the nodes of the executable hold.
    std::vector<StoredLaunch> launches;
    bool is_refused = false;
  };

  /// Takes the launches only if it succeeds.
  bool try_graph(BatchPlace place, std::vector<StoredLaunch>& launches);

  cudaStream_t stream_;
  std::mutex mutex_;
  std::unordered_map<std::string, Graph> graphs_;
  std::vector<std::string> news_;
};

}  // namespace tenon::cuda
