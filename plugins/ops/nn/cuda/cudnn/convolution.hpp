#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "conv_task.hpp"
#include "cublas/method.hpp"

namespace tenon::nn {

class CudnnHandle;

/// cuDNN, for one runtime.
class Cudnn {
 public:
  /// The methods for a task: a few if `many`, and else at most one.
  cuda::Methods methods(const sdk::PrepareContext& ctx, const ConvTask& task, bool many);

 private:
  std::shared_ptr<CudnnHandle> handle_for(const cuda::Gpu& gpu);

  std::mutex mutex_;
  std::map<int, std::shared_ptr<CudnnHandle>> handles_;
};

}  // namespace tenon::nn
